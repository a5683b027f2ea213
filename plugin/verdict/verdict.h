// The verdicts, from the gravest down. docs/verdicts.md explains each.
#pragma once

#include "util/record.h"

enum verdict {
	VERDICT_CRASH,
	VERDICT_MISCOMPILE,
	VERDICT_UNKNOWN,
	VERDICT_RNG,
	VERDICT_PRECISION,
	VERDICT_ROUNDING,
	VERDICT_NONE,
};

enum {
	VERDICT_COUNT = VERDICT_NONE + 1,
};

// As for diff(1).
enum exit_status {
	EXIT_AGREES = 0,
	EXIT_DIVERGES = 1,
	EXIT_TROUBLE = 2,
};

extern const struct type verdict_type;

const char *verdict_name(enum verdict verdict);
bool verdict_parse(const char *name, enum verdict *ret);
// If it is not allowed. A run's status comes from ledger_judge().
enum exit_status verdict_exit_status(enum verdict verdict);
