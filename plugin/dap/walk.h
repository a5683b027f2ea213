// The places to stop in a report, in order: each call's ops, with its kernels between them.
//
// A live run pauses after each call that it examines, so a walk sees only calls whose findings are
// known. A saved capture is walked in the same way.
#pragma once

#include "report/listing.h"
#include "report/outline.h"

// The gravest first. They are borrowed from the report.
struct finding_list {
	const struct finding **items;
	size_t count;
};

struct stop {
	const struct row *row; // NULL at the start of a kernel, or at a finding that has no op
	int64_t launch;	       // or -1
	struct finding_list findings; // that belong here
};

// A zeroed one is at the start of an empty report.
struct walk {
	char *capture; // the folder of the process that the report is of
	const struct report *report;
	struct outline outline;
	size_t calls_begun;  // in all processes
	struct map begun_in; // the same for each, by its folder
	struct map met;	     // the findings of those calls, as keys

	const struct call_key *key;    // of the current call, or of a finding that belongs to none
	const struct call *call;       // NULL for such a finding
	const struct graph_code *code; // may be NULL
	struct arena *arena;	       // holds the next
	struct op_origins ops;
	struct finding_list findings; // the call's own
	struct stop *stops;
	size_t n_stops;
	size_t passed;
};

void walk_deinit(struct walk *walk);
// Takes over a later state of the report, or that of another process. The current call is left.
// `folder` is that of the whole run.
void walk_set_report(struct walk *walk, const char *folder, const struct report *report);
// NULL at the end of the report so far. `last` says that there will be no more, and brings the
// findings that came after their calls.
const struct stop *walk_next(struct walk *walk, bool last);
// NULL between calls.
const struct stop *walk_current(const struct walk *walk);

// NO_CALL between calls.
struct call_key walk_call_key(const struct walk *walk);

// The finding to stop at here, among the verdicts with a bit in `filter`; or NULL. Lesser findings
// before a call's gravest are passed by.
const struct finding *walk_finding(const struct walk *walk, unsigned filter);
// NULL if it is not known.
const struct op_origin *walk_origin(const struct walk *walk, const struct place *place);
// The kernel of one of the call's launches, or NULL.
const struct kernel_file *walk_launch(const struct walk *walk, int64_t launch);
struct error *walk_listing(const struct walk *walk, int64_t launch, struct listing *ret);
// The tensor of a row that a kernel was seen to give, the most telling first; or NULL.
const struct tensor_record *row_in_kernel(const struct row *row);
