// The quick way through float32 data: a block in which no element sets a record needs only
// counting.
#pragma once

#include "tensor/compare.h"

// The largest errors that are no news, rounded down.
struct compare_f32_limits {
	float abs;
	float rel;
	float ulp; // as a share of the binade
	float atol;
	float rtol;
};

struct compare_f32_limits compare_f32_limits_after(const struct comparison *so_far,
						   struct tolerance tolerance);
// Adds COMPARE_BLOCK elements to `result`. False, with nothing added, if any needs a closer look.
typedef bool compare_f32_function(const char *got, const char *want,
				  const struct compare_f32_limits *limits,
				  struct comparison *result);
// NULL where compare_simd_select() gives NULL.
compare_f32_function *compare_f32_select(enum compare_method method);
