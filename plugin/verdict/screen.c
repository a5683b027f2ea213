#include "verdict/screen.h"

#include "tensor/compare.h"

#include <math.h>
#include <sys/param.h>

enum {
	BLOCK = 1024,
	// Roundings that a kernel's several ops may add up to, in float32 and in narrower types.
	WIDE_STEPS = 128,
	NARROW_STEPS = 8,
};

double screen_typical_size(const struct tensor *tensor)
{
	struct tensor real = tensor_as_real(tensor);
	struct tensor flat = tensor_coalesced(&real);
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

bool screen_clears(const struct tensor *compiled, const struct tensor *replayed)
{
	if (!compare_possible(compiled, replayed))
		return false;
	struct compare_options how = { 0 };
	if (replayed->dtype->kind != DTYPE_INTEGER) {
		const struct dtype *real = tensor_as_real(replayed).dtype;
		how.tolerance.rtol =
			ldexp(real->size < 4 ? NARROW_STEPS : WIDE_STEPS, -real->fraction_bits);
		how.tolerance.atol = how.tolerance.rtol * screen_typical_size(replayed);
	}
	return !compare(compiled, replayed, &how).out_of_tolerance;
}
