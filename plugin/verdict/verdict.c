#include "verdict/verdict.h"

#include <string.h>

// clang-format off
CHOICE_TYPE(verdict,
	[VERDICT_CRASH] = "crash",
	[VERDICT_MISCOMPILE] = "miscompile",
	[VERDICT_UNKNOWN] = "unknown",
	[VERDICT_RNG] = "rng",
	[VERDICT_PRECISION] = "precision",
	[VERDICT_ROUNDING] = "rounding",
	[VERDICT_NONE] = "none");
// clang-format on

const char *verdict_name(enum verdict verdict)
{
	return choice_name(&verdict_type, verdict);
}

bool verdict_parse(const char *name, enum verdict *ret)
{
	for (int i = 0; i < VERDICT_COUNT; i++) {
		if (strcmp(name, verdict_name((enum verdict)i)) == 0) {
			*ret = (enum verdict)i;
			return true;
		}
	}
	return false;
}

enum exit_status verdict_exit_status(enum verdict verdict)
{
	if (verdict == VERDICT_NONE)
		return EXIT_AGREES;
	return verdict == VERDICT_UNKNOWN ? EXIT_TROUBLE : EXIT_DIVERGES;
}
