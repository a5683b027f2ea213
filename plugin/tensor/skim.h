// The quick way through float32 data: a block in which no element sets a record needs only
// counting.
#pragma once

#include "tensor/compare.h"

// The largest errors that are no news, rounded down.
struct skim_limits {
	float abs;
	float rel;
	float ulp; // as a share of the binade
	float atol;
	float rtol;
};

struct skim_limits skim_limits_after(const struct comparison *so_far, struct tolerance tolerance);
// Adds SCAN_BLOCK elements to `result`. False, with nothing added, if any needs a closer look.
typedef bool skim_function(const char *got, const char *want, const struct skim_limits *limits,
			   struct comparison *result);
// NULL where scan_select() gives NULL.
skim_function *skim_select(enum compare_method method);
