#include "tensor/compare_simd.h"

#include <math.h>
#include <sys/param.h>

#define EXPONENT_BITS INT64_C(0x7ff0000000000000)
#define MAGNITUDE(x) ((reals)((masks)(x)&INT64_MAX))
#define PICK(condition, yes, no)                                                                   \
	((reals)(((masks)(condition) & (masks)(yes)) | (~(masks)(condition) & (masks)(no))))

// SSE2 on x86-64 and NEON on AArch64: every such processor has them.
static struct block_summary compare_simd_128(const double *got, const double *want,
					     const struct compare_simd_limits *limits)
{
#define VECTOR_BYTES 16
#include "tensor/compare_simd_body.h"
#undef VECTOR_BYTES
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static struct block_summary
compare_simd_256(const double *got, const double *want, const struct compare_simd_limits *limits)
{
#define VECTOR_BYTES 32
#include "tensor/compare_simd_body.h"
#undef VECTOR_BYTES
}

__attribute__((target("avx512f,avx512dq"))) static struct block_summary
compare_simd_512(const double *got, const double *want, const struct compare_simd_limits *limits){
#define VECTOR_BYTES 64
#include "tensor/compare_simd_body.h"
#undef VECTOR_BYTES
}
#endif

compare_simd_function *compare_simd_select(enum compare_method method)
{
	bool best = method == COMPARE_BEST;
#ifdef __x86_64__
	if ((best || method == COMPARE_VECTOR_512) && __builtin_cpu_supports("avx512dq"))
		return compare_simd_512;
	if ((best || method == COMPARE_VECTOR_256) && __builtin_cpu_supports("avx2"))
		return compare_simd_256;
#endif
	return best || method == COMPARE_VECTOR_128 ? compare_simd_128 : NULL;
}
