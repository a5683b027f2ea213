#include "tensor/top1.h"

#include <math.h>
#include <sys/param.h>

enum {
	BLOCK = 4096,
	MOST_ELEMENTS = 1 << 26,
};

struct choice {
	double value;
	int64_t label;
};

static void choice_offer(struct choice *best, double value, int64_t label)
{
	if (!label || value > best->value || (isnan(value) && !isnan(best->value)))
		*best = (struct choice){ value, label };
}

struct top1 top1_compare(const struct tensor *a, const struct tensor *b)
{
	int64_t classes = a->sizes[a->n_dims - 1];
	struct top1 found = { .positions = MAX(MIN(tensor_count(a), MOST_ELEMENTS) / classes, 1) };
	const struct tensor flat[] = { tensor_coalesced(a), tensor_coalesced(b) };
	struct choice best[2] = { 0 };
	int64_t total = found.positions * classes;
	int64_t label = 0;
	for (int64_t start = 0; start < total; start += BLOCK) {
		double values[2][BLOCK];
		size_t count = (size_t)MIN(BLOCK, total - start);
		tensor_load(&flat[0], start, count, values[0]);
		tensor_load(&flat[1], start, count, values[1]);
		for (size_t i = 0; i < count; i++) {
			choice_offer(&best[0], values[0][i], label);
			choice_offer(&best[1], values[1][i], label);
			if (++label == classes) {
				found.agree += best[0].label == best[1].label;
				label = 0;
			}
		}
	}
	return found;
}
