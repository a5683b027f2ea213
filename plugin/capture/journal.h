// The records of a run, and the report that they add up to. There is no I/O here.
//
// A record is a JSON object with one key, which names its kind. docs/capture.md lists them.
#pragma once

#include "util/error.h"
#include "util/json.h"
#include "verdict/ledger.h"

enum {
	CAPTURE_FORMAT = 1,
};

struct journal *journal_create(void);
void journal_destroy(struct journal *journal);

// Keeps a reference to `body`. A kind that this version does not know is ignored.
void journal_add(struct journal *journal, const char *kind, json_t *body);
// Adds the lines of a journal file. A last line that was cut short is not a record.
struct error *journal_parse(struct journal *journal, const char *text, size_t length);
// The contents of report.json for the records so far. The caller owns it.
json_t *journal_report(const struct journal *journal);
// What ledger_judge() needs to know of a report. With "ranks", it covers all of them.
struct run_summary journal_summarise(const json_t *report);

// The op, file, line, module and phase of a tensor or a row, as a new object.
json_t *journal_place(const json_t *tensor);
// Where a tensor out of tolerance is said to diverge: a wrong read is placed on its reader.
json_t *journal_divergence_place(const json_t *tensor);
