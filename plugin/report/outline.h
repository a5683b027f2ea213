// Arranges a report's tensors as calls, each with one row for each of the user's ops.
#pragma once

#include "model/report.h"
#include "util/map.h"

enum role {
	ROLE_NONE,
	ROLE_CULPRIT,
	ROLE_RANDOM,
	ROLE_AMPLIFIER,
	ROLE_MAIN_SOURCE,
	ROLE_SOURCE,
};

struct row {
	const struct place *place;
	const struct tensor_record
		*tensor; // its result that is furthest out; NULL if none was seen
	const struct tensor_record *misread; // a tensor that this op read wrongly, or NULL
	LIST(const struct tensor_record *)
	values; // every tensor of this op, in the order that they were seen
	bool first_divergence;
	const struct not_finite *begins; // here; or NULL
	enum role role;
	const struct finding *finding; // the gravest that names it, or NULL
};

struct outline_call {
	const struct call *call;
	struct row *rows;
	size_t n_rows;
	size_t n_seen;
};

struct outline {
	struct outline_call *calls;
	size_t n_calls;
	struct map positions; // of calls and of rows, by their keys
};

// Borrows from `report`, which may be NULL.
void outline_init(struct outline *outline, const struct report *report);
void outline_deinit(struct outline *outline);
// NULL if there is none. `place` may be NULL.
struct outline_call *outline_find_call(const struct outline *outline, struct call_key call);
struct row *outline_find_row(const struct outline *outline, const struct place *place);

// The tensor that shows best what is wrong in a row. It may be NULL.
const struct tensor_record *row_evidence(const struct row *row);
// Whether it is out of tolerance, or the report names it.
bool row_diverges(const struct row *row);
