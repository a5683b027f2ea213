#include "tensor/skim.h"

#include "tensor/scan.h"

#include <float.h>
#include <math.h>

#define EXPONENT_BITS 0x7f800000
// Below this, a limit's product could be rounded up as a subnormal.
#define LEAST_GAP 1e-30F
// Leaves room for the roundings of a product and a sum.
#define MARGIN (1 - 0x1p-21)

static float rounded_down(double limit)
{
	float near = (float)fmin(limit, FLT_MAX);
	return near > limit ? nextafterf(near, 0) : near;
}

struct skim_limits skim_limits_after(const struct comparison *so_far, struct tolerance tolerance)
{
	double excess = fmin(so_far->excess.value, 1) * MARGIN;
	return (struct skim_limits){
		.abs = rounded_down(so_far->abs.value),
		// Two numbers within a factor of two have an exact difference.
		.rel = rounded_down(fmin(so_far->rel.value, 0.5) * MARGIN),
		.ulp = rounded_down(so_far->ulp.value * FLT_EPSILON),
		.atol = rounded_down(tolerance.atol * excess),
		.rtol = rounded_down(tolerance.rtol * excess),
	};
}

static bool skim_128(const char *got, const char *want, const struct skim_limits *limits,
		     struct comparison *result)
{
#define VECTOR_BYTES 16
#include "tensor/skim_body.h"
#undef VECTOR_BYTES
}

#ifdef __x86_64__
// Memory sets the pace, so wider vectors would gain nothing.
__attribute__((target("avx2"))) static bool skim_256(const char *got, const char *want,
						     const struct skim_limits *limits,
						     struct comparison *result){
#define VECTOR_BYTES 32
#include "tensor/skim_body.h"
#undef VECTOR_BYTES
}
#endif

skim_function *skim_select(enum compare_method method)
{
	if (!scan_select(method))
		return NULL;
#ifdef __x86_64__
	if (method != COMPARE_VECTOR_128 && __builtin_cpu_supports("avx2"))
		return skim_256;
#endif
	return skim_128;
}
