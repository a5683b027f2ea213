#include "verdict/verdict.h"

#include <string.h>

static const struct {
	const char *name;
	enum exit_status status;
} verdicts[VERDICT_COUNT] = {
	[VERDICT_CRASH] = { "crash", EXIT_DIVERGES },
	[VERDICT_MISCOMPILE] = { "miscompile", EXIT_DIVERGES },
	[VERDICT_UNKNOWN] = { "unknown", EXIT_TROUBLE },
	[VERDICT_RNG] = { "rng", EXIT_DIVERGES },
	[VERDICT_PRECISION] = { "precision", EXIT_DIVERGES },
	[VERDICT_ROUNDING] = { "rounding", EXIT_DIVERGES },
	[VERDICT_NONE] = { "none", EXIT_AGREES },
};

const char *verdict_name(enum verdict verdict)
{
	return verdicts[verdict].name;
}

bool verdict_parse(const char *name, enum verdict *ret)
{
	for (int i = 0; i < VERDICT_COUNT; i++) {
		if (strcmp(name, verdicts[i].name) == 0) {
			*ret = (enum verdict)i;
			return true;
		}
	}
	return false;
}

enum exit_status verdict_exit_status(enum verdict verdict)
{
	return verdicts[verdict].status;
}
