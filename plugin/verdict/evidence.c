#include "verdict/evidence.h"

#include "util/alloc.h"

void evidence_list_deinit(struct evidence_list *evidence_list)
{
	for (size_t i = 0; i < evidence_list->count; i++) {
		free(evidence_list->items[i].inputs.items);
		free(evidence_list->items[i].ops.items);
		free(evidence_list->items[i].hidden.items);
	}
	free(evidence_list->items);
	free(evidence_list->findings);
	*evidence_list = (struct evidence_list){ 0 };
}

int64_t evidence_list_add(struct evidence_list *evidence_list, const struct evidence *evidence)
{
	*append(evidence_list->items, evidence_list->count) = *evidence;
	return (int64_t)evidence_list->count - 1;
}

struct diagnosis *evidence_list_add_finding(struct evidence_list *evidence_list, enum verdict verdict, enum fault fault,
				   int64_t culprit, int64_t tensor)
{
	for (size_t i = 0; i < evidence_list->n_findings; i++)
		if (evidence_list->findings[i].verdict == verdict &&
		    evidence_list->findings[i].culprit == culprit)
			return NULL;
	struct diagnosis *finding = append(evidence_list->findings, evidence_list->n_findings);
	*finding = (struct diagnosis){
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

void evidence_list_mark_ancestors(const struct evidence_list *evidence_list, int64_t tensor, bool within_kernel,
			   bool *marks)
{
	marks[tensor] = true;
	for (int64_t at = tensor; at >= 0; at--) {
		const struct evidence *evidence = &evidence_list->items[at];
		if (!marks[at] || (within_kernel && evidence->stored && at != tensor))
			continue;
		for (size_t i = 0; i < evidence->inputs.count; i++) {
			int64_t input = evidence->inputs.items[i];
			if (input >= 0 && input < at)
				marks[input] = true;
		}
	}
}

int64_t evidence_list_first_divergence(const struct evidence_list *evidence_list)
{
	int64_t first = NOBODY;
	for (size_t i = 0; i < evidence_list->count; i++)
		if (evidence_list->items[i].out_of_tolerance &&
		    (first == NOBODY || evidence_list->items[i].order < evidence_list->items[first].order))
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
