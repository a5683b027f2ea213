#include "tensor/compare_f32.h"

#include "tensor/compare_simd.h"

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

struct compare_f32_limits compare_f32_limits_after(const struct comparison *so_far,
						   struct tolerance tolerance)
{
	double excess = fmin(so_far->excess.value, 1) * MARGIN;
	return (struct compare_f32_limits){
		.abs = rounded_down(so_far->abs.value),
		// Two numbers within a factor of two have an exact difference.
		.rel = rounded_down(fmin(so_far->rel.value, 0.5) * MARGIN),
		.ulp = rounded_down(so_far->ulp.value * FLT_EPSILON),
		.atol = rounded_down(tolerance.atol * excess),
		.rtol = rounded_down(tolerance.rtol * excess),
	};
}

static bool compare_f32_128(const char *got, const char *want,
			    const struct compare_f32_limits *limits, struct comparison *result)
{
#define VECTOR_BYTES 16
#include "tensor/compare_f32_body.h"
#undef VECTOR_BYTES
}

#ifdef __x86_64__
// Memory sets the pace, so wider vectors would gain nothing.
__attribute__((target("avx2"))) static bool compare_f32_256(const char *got, const char *want,
							    const struct compare_f32_limits *limits,
							    struct comparison *result){
#define VECTOR_BYTES 32
#include "tensor/compare_f32_body.h"
#undef VECTOR_BYTES
}
#endif

compare_f32_function *compare_f32_select(enum compare_method method)
{
	if (!compare_simd_select(method))
		return NULL;
#ifdef __x86_64__
	if (method != COMPARE_VECTOR_128 && __builtin_cpu_supports("avx2"))
		return compare_f32_256;
#endif
	return compare_f32_128;
}
