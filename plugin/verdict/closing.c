#include "verdict/closing.h"

#include "util/alloc.h"

size_t closing_count_outputs(const struct evidence_list *evidence_list)
{
	size_t count = 0;
	for (size_t i = 0; i < evidence_list->count; i++)
		count += evidence_list->items[i].kind == EVIDENCE_OUTPUT;
	return count;
}

static bool has_finding(const struct evidence_list *evidence_list, int64_t tensor)
{
	for (size_t i = 0; i < evidence_list->n_findings; i++)
		if (evidence_list->findings[i].tensor == tensor &&
		    evidence_list->findings[i].verdict <= VERDICT_UNKNOWN)
			return true;
	return false;
}

static int64_t obstacle_behind(const struct evidence_list *evidence_list, int64_t output)
{
	auto_free bool *marks = xcalloc(evidence_list->count, sizeof(*marks));
	evidence_list_mark_ancestors(evidence_list, output, false, marks);
	int64_t obstacle = NOBODY;
	for (int64_t i = output; i >= 0; i--) {
		const struct evidence *evidence = &evidence_list->items[i];
		if (!marks[i])
			continue;
		if (has_finding(evidence_list, i))
			return NOBODY;
		// Eager's result is replaced with the compiled one, so its own deviation says
		// nothing.
		bool beside_draws = evidence->draws_lost && evidence->hidden.count;
		bool unsettled = evidence->standing == STANDING_UNTRIED || evidence->unfinished ||
				 evidence->standing == STANDING_AT_FAULT;
		if (beside_draws || (unsettled && !evidence_list->items[output].plainly_right))
			obstacle = i;
	}
	return obstacle;
}

int64_t closing_find_obstacle(const struct evidence_list *evidence_list)
{
	bool faulty = false;
	bool any_doubt = false;
	for (size_t i = 0; i < evidence_list->n_findings; i++)
		faulty |= evidence_list->findings[i].verdict == VERDICT_MISCOMPILE;
	for (size_t i = 0; i < evidence_list->count; i++)
		any_doubt |= evidence_list->items[i].standing != STANDING_CLEARED ||
			     evidence_list->items[i].unfinished || evidence_list->items[i].draws_lost;
	for (size_t i = 0; any_doubt && !faulty && i < evidence_list->count; i++) {
		int64_t obstacle = evidence_list->items[i].kind == EVIDENCE_OUTPUT
					   ? obstacle_behind(evidence_list, (int64_t)i)
					   : NOBODY;
		if (obstacle != NOBODY)
			return obstacle;
	}
	return NOBODY;
}
