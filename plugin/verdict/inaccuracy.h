// The elements of a compiled tensor that the error model allows, but that are much further from
// float64 than any of eager's. An experiment decides about them.
//
// An experiment gives a residual: the error that is left once the compiled side's rounding has
// been taken away. Rounding leaves none, and a fault stays as it was.
#pragma once

#include "verdict/unexplained.h"

// `terms` is the length of a sum that an experiment would have to run again, and otherwise 0.
struct error *inaccuracy_find(struct unexplained *ret, const struct trial_tensors *tensors,
			      int64_t terms);
// Keeps the elements that have a residual.
void inaccuracy_take_residual(struct unexplained *inaccurate, const struct tensor *residual);
// Keeps those whose error is much like their residual; or none, if they are not the most.
void inaccuracy_keep_alike(struct unexplained *inaccurate, const struct tensor *residual);
// `moved` is the residual with the compiler's folded constants moved by a rounding. Keeps those
// that hardly change; or none, if they are not the most.
void inaccuracy_allow_constants(struct unexplained *inaccurate, const struct tensor *moved);
// `emptied` is a sum whose every term was cut to zero. Where it is still near its value, the cut
// did not reach the terms, and the residual was only their rounding.
void inaccuracy_keep_cut(struct unexplained *inaccurate, const struct tensor *emptied);
