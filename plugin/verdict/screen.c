#include "verdict/screen.h"

#include "tensor/compare.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
	BLOCK = 1024,
	// Roundings that a kernel's several ops may add up to, in float32 and in narrower types.
	WIDE_STEPS = 128,
	NARROW_STEPS = 8,
};

// The same for the root mean square, which shows a small fault that many elements have.
#define WIDE_RMS_STEPS 32.0
#define NARROW_RMS_STEPS 0.5

static double rms_of(const struct tensor *tensor)
{
	static const double zero[2];
	struct tensor zeros = *tensor;
	zeros.data = (const char *)zero;
	zeros.read = NULL;
	memset(zeros.strides, 0, sizeof(zeros.strides));
	struct comparison found = compare(tensor, &zeros, &(struct compare_options){ 0 });
	return comparison_rms(&found);
}

double screen_typical_size(const struct tensor *tensor)
{
	struct tensor flat = tensor_flat_real(tensor);
	int64_t total = tensor_count(&flat);
	int64_t sum = 0;
	int64_t count = 0;
	for (int64_t start = 0; start < total; start += MAX(BLOCK, total / 16)) {
		double values[BLOCK];
		size_t length = (size_t)MIN(BLOCK, total - start);
		tensor_load(&flat, start, length, values);
		for (size_t i = 0; i < length; i++) {
			bool counts = isnormal(values[i]) && fabs(values[i]) < 1e30;
			sum += counts ? ilogb(values[i]) + 1 : 0;
			count += counts;
		}
	}
	return count ? exp2((double)sum / (double)count) : 0;
}

bool screen_clears(const struct tensor *compiled, const struct tensor *replayed,
		   unsigned *holds_ret)
{
	*holds_ret = 0;
	if (!compare_possible(compiled, replayed))
		return false;
	struct compare_options how = { 0 };
	if (replayed->dtype->kind == DTYPE_INTEGER)
		return !compare(compiled, replayed, &how).out_of_tolerance;
	bool narrow = dtype_is_narrow(replayed->dtype);
	double step = ldexp(1, -replayed->dtype->fraction_bits);
	how.tolerance.rtol = step * (narrow ? NARROW_STEPS : WIDE_STEPS);
	how.tolerance.atol = how.tolerance.rtol * screen_typical_size(replayed);
	struct comparison found = compare(compiled, replayed, &how);
	*holds_ret = found.got_holds;
	return !found.different ||
	       (!found.out_of_tolerance &&
		comparison_rms(&found) <=
			step * (narrow ? NARROW_RMS_STEPS : WIDE_RMS_STEPS) * rms_of(replayed));
}
