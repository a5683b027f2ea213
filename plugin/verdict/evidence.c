#include "verdict/evidence.h"

#include "util/alloc.h"

void evidence_list_deinit(struct evidence_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->items[i].inputs.items);
		free(list->items[i].ops.items);
		free(list->items[i].hidden.items);
	}
	free(list->items);
	free(list->diagnoses);
	free(list->doubted_steps.items);
	*list = (struct evidence_list){ 0 };
}

int64_t evidence_list_add(struct evidence_list *list, const struct evidence *evidence)
{
	*append(list->items, list->count) = *evidence;
	return (int64_t)list->count - 1;
}

struct diagnosis *evidence_list_diagnose(struct evidence_list *list, enum verdict verdict,
					 enum fault fault, int64_t culprit, int64_t tensor)
{
	for (size_t i = 0; i < list->n_diagnoses; i++)
		if (list->diagnoses[i].verdict == verdict && list->diagnoses[i].culprit == culprit)
			return NULL;
	struct diagnosis *diagnosis = append(list->diagnoses, list->n_diagnoses);
	*diagnosis = (struct diagnosis){
		.verdict = verdict,
		.fault = fault,
		.culprit = culprit,
		.tensor = tensor,
		.other = NOBODY,
		.form = NOBODY,
		.noise_floor = -1,
	};
	return diagnosis;
}

void evidence_list_mark_ancestors(const struct evidence_list *list, int64_t tensor,
				  bool within_kernel, bool *marks)
{
	marks[tensor] = true;
	for (int64_t at = tensor; at >= 0; at--) {
		const struct evidence *evidence = &list->items[at];
		if (!marks[at] || (within_kernel && evidence->stored && at != tensor))
			continue;
		for (size_t i = 0; i < evidence->inputs.count; i++) {
			int64_t input = evidence->inputs.items[i];
			if (input >= 0 && input < at)
				marks[input] = true;
		}
	}
}

int64_t evidence_list_first_divergence(const struct evidence_list *list)
{
	int64_t first = NOBODY;
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].out_of_tolerance &&
		    (first == NOBODY || list->items[i].order < list->items[first].order))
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
