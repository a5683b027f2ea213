#include "unit.h"

#include "verdict/candidates.h"

#define auto_group __attribute__((cleanup(candidate_group_deinit))) struct candidate_group

// Ops are numbered in their order.
static bool offer(struct candidate_group *group, int64_t op, bool stored,
		  enum trial_outcome outcome)
{
	return candidate_group_take(group,
				    &(struct candidate_tensor){ op, op, stored, { 0 }, outcome });
}

TEST(a_tap_alone_accuses_nobody)
{
	auto_group group = { 0 };
	assert_true(offer(&group, 1, false, TRIAL_WRONG));
	assert_false(offer(&group, 2, true, TRIAL_CLEARED));
	assert_false(group.wrong);
	assert_int_equal(candidate_group_culprit(&group), NOBODY);
}

TEST(the_earliest_wrong_op_is_named_once_those_before_it_are_cleared)
{
	auto_group group = { 0 };
	int64_t before[] = { 1, 2 };
	assert_true(candidate_group_take(
		&group, &(struct candidate_tensor){ 3, 3, true, { before, 2 }, TRIAL_WRONG }));
	assert_true(group.wrong);
	assert_int_equal(candidate_group_culprit(&group), NOBODY);

	assert_true(candidate_group_take(
		&group, &(struct candidate_tensor){ 2, 2, false, { before, 1 }, TRIAL_WRONG }));
	assert_int_equal(candidate_group_culprit(&group), NOBODY);

	assert_false(offer(&group, 1, false, TRIAL_CLEARED));
	assert_false(offer(&group, 4, true, TRIAL_WRONG));
	assert_int_equal(candidate_group_culprit(&group), 2);
}

TEST(only_a_buffer_leaves_a_group_undecided)
{
	auto_group group = { 0 };
	offer(&group, 1, false, TRIAL_UNDECIDED);
	assert_false(group.undecided);
	offer(&group, 2, true, TRIAL_OTHER_DRAWS);
	assert_true(group.undecided);
	assert_false(group.wrong);
}

RUN_TESTS(T(a_tap_alone_accuses_nobody),
	  T(the_earliest_wrong_op_is_named_once_those_before_it_are_cleared),
	  T(only_a_buffer_leaves_a_group_undecided))
