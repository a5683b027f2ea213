// Sums up the tensors of one examined call as one row for each of the user's ops.
#pragma once

#include "util/json.h"

struct row {
	const json_t *place;
	const json_t *tensor;  // its result that is furthest out; NULL if none was seen
	const json_t *misread; // a tensor that this op read wrongly, or NULL
	bool first_divergence;
	const char *role; // in a finding: "culprit", "amplifier", "source"; or NULL
};

// The rows borrow from `report`. The caller frees the array.
struct row *rows_of_call(const json_t *report, const json_t *call, size_t *count_ret);
