#include "verdict/concern.h"

#include <math.h>
#include <sys/param.h>

// With a difference of this share of the result, not one digit of it is sure.
#define UNSTABLE_SHARE 0.25
// Two orders of one sum often differ by this factor in their errors.
#define MARGIN 2.0
// A norm or a long product gains far less. This takes a pole, or a division by nearly nothing.
#define STEEP_GAIN 1e4

enum {
	BLOCK = 1024,
	MOST_BLOCKS = 256,
};

// clang-format off
CHOICE_TYPE(concern,
	[CONCERN_NONE] = "none",
	[CONCERN_LESS_ACCURATE] = "less_accurate",
	[CONCERN_STEEP] = "steep",
	[CONCERN_UNSTABLE] = "unstable",
	[CONCERN_NOT_FINITE] = "not_finite");
// clang-format on

// A large tensor is sampled. Values that stand for a mask are left out.
static double mean_square(const struct tensor *tensor)
{
	struct tensor flat = tensor_flat_real(tensor);
	int64_t total = tensor_count(&flat);
	double sum = 0;
	double count = 0;
	for (int64_t start = 0; start < total; start += MAX(BLOCK, total / MOST_BLOCKS)) {
		double values[BLOCK];
		size_t length = (size_t)MIN(BLOCK, total - start);
		tensor_load(&flat, start, length, values);
		for (size_t i = 0; i < length; i++)
			sum += fabs(values[i]) < 1e30 ? values[i] * values[i] : 0;
		count += (double)length;
	}
	return count > 0 ? sum / count : 0;
}

void impact_add(struct impact *impact, const struct tensor *eager, const struct comparison *found)
{
	impact->not_finite |= found->nan_mismatches || found->inf_mismatches;
	impact->compiled_holds |= found->got_holds;
	impact->eager_holds |= found->want_holds;
	if (found->out_of_tolerance)
		impact->difference = fmax(impact->difference, found->abs.value);
	if (eager->dtype->kind == DTYPE_INTEGER) {
		impact->integers_differ |= found->out_of_tolerance > 0;
		return;
	}
	double size = mean_square(eager) * (double)found->compared;
	impact->squared_size += size;
	impact->squared_difference += found->sum_squares;
	if (found->out_of_tolerance && found->sum_squares > 0)
		impact->worst_share = fmax(impact->worst_share, sqrt(found->sum_squares / size));
}

double impact_share(const struct impact *impact, bool backward)
{
	if (!backward || impact->squared_difference == 0)
		return impact->worst_share;
	return sqrt(impact->squared_difference / impact->squared_size);
}

bool concern_is_noise(double difference, double noise_floor)
{
	return difference > 0 && difference <= MARGIN * noise_floor;
}

enum concern concern_judge(const struct impact *impact, struct concern_facts facts)
{
	// Where both sides' gradients overflow, a gradient scaler skips the step on both.
	bool both_overflow = facts.backward && impact->compiled_holds && impact->eager_holds;
	if (impact->not_finite && !both_overflow)
		return CONCERN_NOT_FINITE;
	if (impact->integers_differ || impact_share(impact, facts.backward) > UNSTABLE_SHARE)
		return CONCERN_UNSTABLE;
	if (facts.gain > STEEP_GAIN)
		return CONCERN_STEEP;
	bool within_noise = concern_is_noise(impact->difference, facts.noise_floor);
	return facts.float64_ratio > MARGIN && !within_noise ? CONCERN_LESS_ACCURATE : CONCERN_NONE;
}
