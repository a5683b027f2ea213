// How far apart two tensors may be before the difference needs explaining.
#pragma once

#include "tensor/compare.h"

// `given` is the user's. A part that is negative takes the dtype's default.
struct tolerance tolerance_for(struct tolerance given, const struct dtype *dtype);
// How far a comparison is out of tolerance, as a multiple of it. Infinite for a NaN or infinity.
double tolerance_excess(const struct comparison *comparison);
// For two eager runs in different processes, as a share of the elements' root mean square.
double tolerance_between_runs(const struct dtype *real);
