// The places to stop in a report, in order: each call's ops, with its kernels between them.
//
// A live run pauses after each call that it examines, so a walk sees only calls whose findings are
// known. A saved capture is walked in the same way.
#pragma once

#include "report/listing.h"
#include "report/outline.h"

struct stop {
	const struct row *row; // NULL at the start of a kernel, or at a finding that has no op
	int64_t launch;	       // or -1
	json_t *findings;      // that belong here, gravest first; may be NULL
};

// A zeroed one is at the start of an empty report.
struct walk {
	const char *capture; // borrowed
	json_t *report;
	struct outline outline;
	size_t calls_begun;
	json_t *met; // the findings of those calls, as keys

	const json_t *call; // the current one, or a finding that belongs to none
	const json_t *code; // its entry in the report's "code"
	json_t *origins;
	json_t *findings; // its own, gravest first
	struct stop *stops;
	size_t n_stops;
	size_t passed;
};

void walk_deinit(struct walk *walk);
// Takes over a later state of the report. The current call is left.
void walk_set_report(struct walk *walk, const char *capture, json_t *report);
// NULL at the end of the report so far. `last` says that there will be no more, and brings the
// findings that came after their calls.
const struct stop *walk_next(struct walk *walk, bool last);
// NULL between calls.
const struct stop *walk_current(const struct walk *walk);

// The finding to stop at here, among the verdicts with a bit in `filter`; or NULL. Lesser findings
// before a call's gravest are passed by.
const json_t *walk_finding(const struct walk *walk, unsigned filter);
// An op's entry in the origins, with its "name" and "stack"; or NULL.
const json_t *walk_origin(const struct walk *walk, const json_t *place);
// A launch's entry in the call's code, with its "name" and "path"; or NULL.
const json_t *walk_launch(const struct walk *walk, int64_t launch);
struct error *walk_listing(const struct walk *walk, int64_t launch, struct listing *ret);
// The tensor of a row that a kernel was seen to give, the most telling first; or NULL.
const json_t *row_in_kernel(const struct row *row);
