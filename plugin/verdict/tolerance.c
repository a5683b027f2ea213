#include "verdict/tolerance.h"

#include <math.h>

struct tolerance tolerance_for(struct tolerance given, const struct dtype *dtype)
{
	// Indices and counts are right or wrong, whatever the user allows for floats.
	if (dtype->kind == DTYPE_INTEGER)
		return (struct tolerance){ 0 };
	return (struct tolerance){
		.rtol = given.rtol < 0 ? dtype->rtol : given.rtol,
		.atol = given.atol < 0 ? dtype->atol : given.atol,
	};
}

double tolerance_excess(const struct comparison *comparison)
{
	return comparison->nan_mismatches || comparison->inf_mismatches ? INFINITY
									: comparison->excess.value;
}

// They may take different code paths.
double tolerance_between_runs(const struct dtype *real)
{
	return real->kind == DTYPE_FLOAT ? fmax(1e-4, 16 * dtype_ulp(real, 1)) : 0;
}
