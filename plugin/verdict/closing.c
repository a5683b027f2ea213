#include "verdict/closing.h"

#include "util/alloc.h"

size_t closing_count_outputs(const struct docket *docket)
{
	size_t count = 0;
	for (size_t i = 0; i < docket->count; i++)
		count += docket->items[i].kind == EVIDENCE_OUTPUT;
	return count;
}

static bool has_finding(const struct docket *docket, int64_t tensor)
{
	for (size_t i = 0; i < docket->n_findings; i++)
		if (docket->findings[i].tensor == tensor &&
		    docket->findings[i].verdict <= VERDICT_UNKNOWN)
			return true;
	return false;
}

static int64_t obstacle_behind(const struct docket *docket, int64_t output)
{
	auto_free bool *marks = xcalloc(docket->count, sizeof(*marks));
	docket_mark_ancestors(docket, output, false, marks);
	int64_t obstacle = NOBODY;
	for (int64_t i = output; i >= 0; i--) {
		const struct evidence *evidence = &docket->items[i];
		if (!marks[i])
			continue;
		if (has_finding(docket, i))
			return NOBODY;
		// Eager's result is replaced with the compiled one, so its own deviation says
		// nothing.
		bool beside_draws = evidence->draws_lost && evidence->hidden.count;
		bool unsettled = evidence->standing == STANDING_UNTRIED || evidence->unfinished ||
				 evidence->standing == STANDING_AT_FAULT;
		if (beside_draws || (unsettled && !docket->items[output].plainly_right))
			obstacle = i;
	}
	return obstacle;
}

int64_t closing_find_obstacle(const struct docket *docket)
{
	bool faulty = false;
	bool any_doubt = false;
	for (size_t i = 0; i < docket->n_findings; i++)
		faulty |= docket->findings[i].verdict == VERDICT_MISCOMPILE;
	for (size_t i = 0; i < docket->count; i++)
		any_doubt |= docket->items[i].standing != STANDING_CLEARED ||
			     docket->items[i].unfinished || docket->items[i].draws_lost;
	for (size_t i = 0; any_doubt && !faulty && i < docket->count; i++) {
		int64_t obstacle = docket->items[i].kind == EVIDENCE_OUTPUT
					   ? obstacle_behind(docket, (int64_t)i)
					   : NOBODY;
		if (obstacle != NOBODY)
			return obstacle;
	}
	return NOBODY;
}
