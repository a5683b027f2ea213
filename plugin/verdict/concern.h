// Says whether a difference that rounding explains is anything to fix.
#pragma once

#include "tensor/compare.h"
#include "util/record.h"

// From the least up. docs/verdicts.md explains each.
enum concern {
	CONCERN_UNKNOWN,
	CONCERN_NONE,
	CONCERN_LESS_ACCURATE,
	CONCERN_STEEP,
	CONCERN_UNSTABLE,
	CONCERN_NOT_FINITE,
};

extern const struct type concern_type;

// How far the outputs of one pass are from eager's. A zeroed one is empty.
struct impact {
	double difference; // the largest
	// Of the floats: the greatest RMS difference of one output, over its own RMS; and the sums
	// of squares of them all.
	double worst_share;
	double squared_difference;
	double squared_size;
	bool integers_differ;
	bool not_finite; // at some element, only one side is
	// The HOLDS_ bits of all the outputs of each side.
	unsigned compiled_holds;
	unsigned eager_holds;
};

void impact_add(struct impact *impact, const struct tensor *eager, const struct comparison *found);
// The RMS difference as a share of eager's RMS. Gradients count as one vector, since some are all
// rounding, as that of a bias before a norm is.
double impact_share(const struct impact *impact, bool backward);

// Whether a difference is no more than the last place of the inputs makes in eager.
bool concern_is_noise(double difference, double noise_floor);

// What the experiments found. A figure that was not measured is NaN.
struct concern_facts {
	bool backward;
	double gain; // of the amplifier
	double float64_ratio;
	double noise_floor;
};

enum concern concern_judge(const struct impact *impact, struct concern_facts facts);
