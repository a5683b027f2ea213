#include "verdict/mending.h"

#include "tensor/compare.h"
#include "util/alloc.h"
#include "verdict/screen.h"

// At most this share of the difference may be left.
#define LEFT 0.5
// A smaller difference, relative to the output, could be float64's own rounding.
#define LEAST_DIFFERENCE 1e-12

static bool is_suspect(const struct evidence *evidence)
{
	return (evidence->standing == STANDING_AWAITS_BUFFER ||
		evidence->standing == STANDING_AWAITS_OUTPUT) &&
	       (evidence->stage == STAGE_TRACING || evidence->stage == STAGE_PASS);
}

bool mending_init(struct mending *mending, const struct evidence_list *list)
{
	*mending = (struct mending){ 0 };
	auto_free bool *follows = xcalloc(list->count, sizeof(*follows));
	for (size_t i = 0; i < list->count; i++) {
		const struct evidence *evidence = &list->items[i];
		follows[i] = is_suspect(evidence);
		if (follows[i])
			*list_add(mending->suspects) = (int64_t)i;
		foreach (input, evidence->inputs)
			follows[i] |= follows[*input];
		if (follows[i] && evidence->kind == EVIDENCE_OUTPUT)
			*list_add(mending->outputs) = (int64_t)i;
	}
	return mending->outputs.count > 0;
}

void mending_deinit(struct mending *mending)
{
	free(mending->suspects.items);
	free(mending->outputs.items);
	*mending = (struct mending){ 0 };
}

bool mending_removes_difference(const struct tensor *lowered, const struct tensor *mended,
				const struct tensor *captured)
{
	if (!compare_possible(lowered, captured) || !compare_possible(mended, captured))
		return false;
	const struct compare_options how = { 0 };
	struct comparison before = compare(lowered, captured, &how);
	struct comparison after = compare(mended, captured, &how);
	int64_t lost_before = before.nan_mismatches + before.inf_mismatches;
	int64_t lost_after = after.nan_mismatches + after.inf_mismatches;
	if (lost_before != lost_after)
		return lost_after < lost_before;
	return before.abs.value > LEAST_DIFFERENCE * screen_typical_size(captured) &&
	       comparison_rms(&after) < LEFT * comparison_rms(&before);
}

void mending_confirm(const struct mending *mending, struct evidence_list *list, size_t at)
{
	const int64_t *output = list_at(mending->outputs, (int64_t)at);
	if (!output)
		return;
	auto_free bool *marks = xcalloc(list->count, sizeof(*marks));
	evidence_list_mark_ancestors(list, *output, false, marks);
	foreach (suspect, mending->suspects)
		if (marks[*suspect])
			list->items[*suspect].standing = STANDING_AT_FAULT;
}
