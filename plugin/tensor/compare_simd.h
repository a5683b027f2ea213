// The vector pass of compare(): sums up a block of doubles without saying where anything is.
#pragma once

#include "tensor/compare.h"

enum {
	COMPARE_BLOCK = 512, // elements; a multiple of every vector width
};

struct compare_simd_limits {
	struct tolerance tolerance;
	double min_binade; // the ULP of x is clamp(2^floor(log2 |x|)) * ulp_scale
	double max_binade;
	double ulp_scale;
};

struct block_summary {
	int64_t different;
	int64_t out_of_tolerance;
	int64_t irregular; // a signed-zero mismatch, or a difference that is not finite
	double abs;
	double rel;
	double ulp;
	double excess;
	double sum_squares;
};

// Both arrays hold COMPARE_BLOCK elements. If any is irregular, the other results mean nothing.
typedef struct block_summary compare_simd_function(const double *got, const double *want,
						   const struct compare_simd_limits *limits);

// NULL for COMPARE_SCALAR, and for vectors that this processor lacks.
compare_simd_function *compare_simd_select(enum compare_method method);
