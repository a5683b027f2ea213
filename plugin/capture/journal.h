// The records of a run, and the report that they add up to. There is no I/O here.
//
// A line of the journal is a JSON object with one key, which names the kind of its record. A run's
// own report is folded from the same lines as a reader's, so the two cannot differ.
#pragma once

#include "model/report.h"

enum record_kind {
	RECORD_RUN,
	RECORD_SOURCE,
	RECORD_GRAPH,
	RECORD_CODE,
	RECORD_CALL,
	RECORD_TENSOR,
	RECORD_LAUNCH,
	RECORD_INPUT,
	RECORD_RECIPE,
	RECORD_STORAGE,
	RECORD_FINDING,
	RECORD_UNCHECKED,
	RECORD_NOT_FINITE,
	RECORD_PROCESS,
	// These change some fields of the item with the same id.
	RECORD_CALL_UPDATE,
	RECORD_TENSOR_UPDATE,
	RECORD_LAUNCH_UPDATE,
	RECORD_INPUT_UPDATE,
	RECORD_PROCESS_UPDATE,
	// It names a file that is about to be written, and adds nothing to the report.
	RECORD_FILE,
	N_RECORD_KINDS,
};

struct journal *journal_create(void);
void journal_destroy(struct journal *journal);

// A new line, for a struct of that type.
struct json_t *journal_line(enum record_kind kind, const struct type *type, const void *record);
// A kind that this version does not know is ignored.
struct error *journal_add(struct journal *journal, const struct json_t *line);
// Adds the lines of a journal file. A last line that was cut short is not a record.
struct error *journal_parse(struct journal *journal, const char *text, size_t length);

// These are borrowed until the next line.
const struct run *journal_run(const struct journal *journal);
bool journal_has_findings(const struct journal *journal);
// The report for the records so far, which later ones do not change. The caller releases it.
struct report *journal_report(const struct journal *journal);
