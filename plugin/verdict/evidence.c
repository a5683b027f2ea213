#include "verdict/evidence.h"

#include "util/alloc.h"

void docket_deinit(struct docket *docket)
{
	for (size_t i = 0; i < docket->count; i++) {
		free(docket->items[i].inputs.items);
		free(docket->items[i].ops.items);
		free(docket->items[i].hidden.items);
	}
	free(docket->items);
	free(docket->findings);
	*docket = (struct docket){ 0 };
}

int64_t docket_add(struct docket *docket, const struct evidence *evidence)
{
	*append(docket->items, docket->count) = *evidence;
	return (int64_t)docket->count - 1;
}

struct finding *docket_add_finding(struct docket *docket, enum verdict verdict, enum fault fault,
				   int64_t culprit, int64_t tensor)
{
	for (size_t i = 0; i < docket->n_findings; i++)
		if (docket->findings[i].verdict == verdict &&
		    docket->findings[i].culprit == culprit)
			return NULL;
	struct finding *finding = append(docket->findings, docket->n_findings);
	*finding = (struct finding){
		.verdict = verdict,
		.fault = fault,
		.culprit = culprit,
		.tensor = tensor,
		.other = NOBODY,
		.form = NOBODY,
		.noise_floor = -1,
	};
	return finding;
}

void docket_mark_ancestors(const struct docket *docket, int64_t tensor, bool within_kernel,
			   bool *marks)
{
	marks[tensor] = true;
	for (int64_t at = tensor; at >= 0; at--) {
		const struct evidence *evidence = &docket->items[at];
		if (!marks[at] || (within_kernel && evidence->stored && at != tensor))
			continue;
		for (size_t i = 0; i < evidence->inputs.count; i++) {
			int64_t input = evidence->inputs.items[i];
			if (input >= 0 && input < at)
				marks[input] = true;
		}
	}
}

int64_t docket_first_divergence(const struct docket *docket)
{
	int64_t first = NOBODY;
	for (size_t i = 0; i < docket->count; i++)
		if (docket->items[i].out_of_tolerance &&
		    (first == NOBODY || docket->items[i].order < docket->items[first].order))
			first = (int64_t)i;
	return first;
}

bool numbers_contain(const struct numbers *numbers, int64_t number)
{
	for (size_t i = 0; i < numbers->count; i++)
		if (numbers->items[i] == number)
			return true;
	return false;
}
