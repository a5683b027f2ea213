#include "verdict/candidates.h"

void candidate_group_deinit(struct candidate_group *group)
{
	free(group->cleared.items);
	free(group->first_hidden.items);
	*group = (struct candidate_group){ 0 };
}

bool candidate_group_take(struct candidate_group *group, const struct candidate_tensor *tensor)
{
	if (tensor->outcome == TRIAL_CLEARED) {
		*list_add(group->cleared) = tensor->op;
		return false;
	}
	if (tensor->outcome != TRIAL_WRONG) {
		group->undecided |= tensor->stored;
		return false;
	}
	group->wrong |= tensor->stored;
	if (group->has_first && group->first_order <= tensor->order)
		return false;
	group->has_first = true;
	group->first_order = tensor->order;
	group->first_op = tensor->op;
	free(group->first_hidden.items);
	group->first_hidden = (struct numbers){ 0 };
	foreach (op, tensor->hidden)
		*list_add(group->first_hidden) = *op;
	return true;
}

int64_t candidate_group_culprit(const struct candidate_group *group)
{
	foreach (op, group->first_hidden)
		if (!numbers_contain(&group->cleared, *op))
			return NOBODY;
	return group->wrong ? group->first_op : NOBODY;
}
