#include "verdict/closing.h"

#include "util/alloc.h"

bool closing_has_seen_enough(const struct evidence_list *list, int64_t outputs_due,
			     bool forms_shown, bool faulty)
{
	int64_t count = 0;
	for (size_t i = 0; i < list->count; i++)
		count += list->items[i].kind == EVIDENCE_OUTPUT;
	return faulty || (forms_shown && count >= outputs_due);
}

static bool has_finding(const struct evidence_list *list, int64_t tensor)
{
	for (size_t i = 0; i < list->n_diagnoses; i++)
		if (list->diagnoses[i].tensor == tensor &&
		    list->diagnoses[i].verdict <= VERDICT_UNKNOWN)
			return true;
	return false;
}

static int64_t obstacle_behind(const struct evidence_list *list, int64_t output)
{
	auto_free bool *marks = xcalloc(list->count, sizeof(*marks));
	evidence_list_mark_ancestors(list, output, false, marks);
	int64_t obstacle = NOBODY;
	for (int64_t i = output; i >= 0; i--) {
		const struct evidence *evidence = &list->items[i];
		if (!marks[i])
			continue;
		if (has_finding(list, i))
			return NOBODY;
		// Eager's result is replaced with the compiled one, so its own deviation says
		// nothing.
		bool beside_draws = evidence->draws_lost && evidence->hidden.count;
		bool unsettled = evidence->standing == STANDING_UNTRIED || evidence->unfinished ||
				 evidence->standing == STANDING_AT_FAULT;
		if (beside_draws || (unsettled && !list->items[output].plainly_right))
			obstacle = i;
	}
	return obstacle;
}

// What follows lost draws is checked with the compiled result, so it can bear out no suspect.
static int64_t suspect_before_lost_draws(const struct evidence_list *list)
{
	int64_t suspect = NOBODY;
	for (size_t i = 0; i < list->count; i++) {
		const struct evidence *evidence = &list->items[i];
		if (evidence->draws_lost && suspect != NOBODY)
			return suspect;
		if (suspect == NOBODY && (evidence->standing == STANDING_AWAITS_BUFFER ||
					  evidence->standing == STANDING_AWAITS_OUTPUT))
			suspect = (int64_t)i;
	}
	return NOBODY;
}

int64_t closing_find_obstacle(const struct evidence_list *list)
{
	bool faulty = false;
	bool any_doubt = false;
	for (size_t i = 0; i < list->n_diagnoses; i++)
		faulty |= list->diagnoses[i].verdict == VERDICT_MISCOMPILE;
	for (size_t i = 0; i < list->count; i++)
		any_doubt |= list->items[i].standing != STANDING_CLEARED ||
			     list->items[i].unfinished || list->items[i].draws_lost;
	for (size_t i = 0; any_doubt && !faulty && i < list->count; i++) {
		int64_t obstacle = list->items[i].kind == EVIDENCE_OUTPUT
					   ? obstacle_behind(list, (int64_t)i)
					   : NOBODY;
		if (obstacle != NOBODY)
			return obstacle;
	}
	return faulty ? NOBODY : suspect_before_lost_draws(list);
}
