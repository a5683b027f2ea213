#include "tensor/scan.h"

#include <math.h>
#include <sys/param.h>

#define EXPONENT_BITS INT64_C(0x7ff0000000000000)
#define MAGNITUDE(x) ((reals)((masks)(x)&INT64_MAX))
#define PICK(condition, yes, no)                                                                   \
	((reals)(((masks)(condition) & (masks)(yes)) | (~(masks)(condition) & (masks)(no))))

// SSE2 on x86-64 and NEON on AArch64: every such processor has them.
static struct scan scan_128(const double *got, const double *want, const struct scan_limits *limits)
{
#define VECTOR_BYTES 16
#include "tensor/scan_body.h"
#undef VECTOR_BYTES
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static struct scan scan_256(const double *got, const double *want,
							    const struct scan_limits *limits)
{
#define VECTOR_BYTES 32
#include "tensor/scan_body.h"
#undef VECTOR_BYTES
}

__attribute__((target("avx512f,avx512dq"))) static struct scan
scan_512(const double *got, const double *want, const struct scan_limits *limits){
#define VECTOR_BYTES 64
#include "tensor/scan_body.h"
#undef VECTOR_BYTES
}
#endif

scan_function *scan_select(enum compare_method method)
{
	bool best = method == COMPARE_BEST;
#ifdef __x86_64__
	if ((best || method == COMPARE_VECTOR_512) && __builtin_cpu_supports("avx512dq"))
		return scan_512;
	if ((best || method == COMPARE_VECTOR_256) && __builtin_cpu_supports("avx2"))
		return scan_256;
#endif
	return best || method == COMPARE_VECTOR_128 ? scan_128 : NULL;
}
