// Arranges a report's tensors as calls, each with one row for each of the user's ops.
#pragma once

#include "util/json.h"
#include "verdict/verdict.h"

enum role {
	ROLE_NONE,
	ROLE_CULPRIT,
	ROLE_RANDOM,
	ROLE_AMPLIFIER,
	ROLE_MAIN_SOURCE,
	ROLE_SOURCE,
};

struct row {
	const json_t *place;
	const json_t *tensor;  // its result that is furthest out; NULL if none was seen
	const json_t *misread; // a tensor that this op read wrongly, or NULL
	const json_t **values; // every tensor of this op, in the order that they were seen
	size_t n_values;
	bool first_divergence;
	enum role role;
	const json_t *finding; // the gravest that names it, or NULL
};

struct outline_call {
	const json_t *call;
	struct row *rows;
	size_t n_rows;
	size_t n_seen;
};

struct outline {
	struct outline_call *calls;
	size_t n_calls;
	json_t *positions; // of calls and of rows, by their keys
};

// Borrows from `report`, which may be NULL.
void outline_init(struct outline *outline, const json_t *report);
void outline_deinit(struct outline *outline);
// NULL if there is none.
struct outline_call *outline_find_call(const struct outline *outline, const json_t *place);
struct row *outline_find_row(const struct outline *outline, const json_t *place);

// The tensor that shows best what is wrong in a row. It may be NULL.
const json_t *row_evidence(const struct row *row);
// Whether it is out of tolerance, or a finding names it.
bool row_diverges(const struct row *row);

// `trouble` may have come too late for the report, which may be NULL. `allowed` is as for
// ledger_judge().
enum exit_status report_exit_status(const json_t *report, bool trouble, unsigned allowed);
