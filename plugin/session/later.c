#include "session/later.h"

#include "session/remote.h"
#include "session/sighting.h"

#include <math.h>

enum {
	// Rounding noise varies from call to call; this much more is a change.
	NOISE_MARGIN = 4,
};

static struct error *pair_excess(const struct session_options *options, pid_t pid,
				 const json_t *pair, double *ret)
{
	auto_tensor struct tensor compiled = { 0 };
	auto_tensor struct tensor eager = { 0 };
	TRY(remote_tensor(pid, remote_address(pair, 0), &compiled));
	TRY(remote_tensor(pid, remote_address(pair, 1), &eager));
	*ret = INFINITY;
	if (compare_possible(&compiled, &eager) && compiled.dtype == eager.dtype) {
		struct compare_options how = { .tolerance = tolerance_for(options, eager.dtype) };
		struct comparison comparison = compare(&compiled, &eager, &how);
		*ret = comparison_excess(&comparison);
	}
	return NULL;
}

bool later_call_is_worse(const struct session_options *options, struct catalog *catalog, pid_t pid,
			 const json_t *message)
{
	double noise = catalog_find(catalog, message)->noise;
	size_t i;
	json_t *pair;
	json_array_foreach (field(message, "pairs"), i, pair) {
		double excess = 0;
		auto_error struct error *err = pair_excess(options, pid, pair, &excess);
		if (err)
			catalog_unchecked(catalog, message, "an output", err->message);
		if (excess > 1 && excess > NOISE_MARGIN * noise)
			return true;
	}
	catalog->calls_checked++;
	return false;
}
