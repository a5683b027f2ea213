// How far one output is from eager's by its own scale, and whether a later call needs examining.
//
// A tolerance with an absolute part passes any error in small values, and one output's noise says
// nothing of another's. So each output is held to its own size, and to its own earlier calls.
#pragma once

#include "tensor/compare.h"

// A zeroed one is no deviation at all. Each measure is infinite if the tensors cannot be compared,
// if integers differ, or if a NaN or an infinity is on one side only.
struct deviation {
	double excess; // the largest error, as a multiple of the user's tolerance
	double scaled; // in steps of the dtype, at the element's size plus the tensor's typical
		       // size
	double ulps;	// in steps of the dtype, at the element's own size
	bool narrow;	// the dtype is narrower than float32
	unsigned holds; // the compiled side's HOLDS_ bits, unless the measures are infinite
};

// `options` has the user's tolerance, and the elements that count.
struct deviation deviation_measure(const struct tensor *compiled, const struct tensor *eager,
				   const struct compare_options *options);
// A few roundings explain it, with no need to know the ops.
bool deviation_is_plain(const struct deviation *deviation);

enum later_step {
	LATER_AGREES,
	LATER_NEEDS_FLOAT64, // it is noise if eager is about as far from float64
	LATER_NEEDS_EXAMINING,
};

// `history` is the worst of this output that has been found to be rounding. `reported` says that
// the graph already has a finding for rounding that leaves the tolerance.
enum later_step deviation_judge_later(const struct deviation *now, const struct deviation *history,
				      bool reported);
bool deviation_is_eagers_too(const struct tensor *compiled, const struct tensor *eager,
			     const struct tensor *float64, const struct tensor *seen);
void deviation_remember(struct deviation *history, const struct deviation *now);
