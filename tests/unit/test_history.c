#include "unit.h"

#include "verdict/accusation.h"
#include "verdict/history.h"
#include "verdict/kernel_faults.h"

static const struct diagnosis wrong = { VERDICT_MISCOMPILE, FAULT_VALUES, .culprit = 3 };

TEST(new_shapes_are_examined_even_after_a_fault)
{
	struct histories graph = { 0 };
	assert_int_equal(history_treat_call(&graph, &graph.forward, "a"), TREATMENT_EXAMINE);
	assert_int_equal(history_treat_call(&graph, &graph.forward, "a"), TREATMENT_CHECK);
	assert_true(history_take_diagnosis(&graph, &graph.forward, &wrong));
	assert_false(history_take_diagnosis(&graph, &graph.forward, &wrong));
	assert_int_equal(history_treat_call(&graph, &graph.forward, "a"), TREATMENT_WATCH);
	assert_int_equal(history_treat_call(&graph, &graph.forward, "b"), TREATMENT_EXAMINE);
	assert_int_equal(history_treat_call(&graph, &graph.backward, "a"), TREATMENT_EXAMINE);
	assert_true(history_allows_rounding(&graph, &graph.forward));
	assert_false(history_allows_rounding(&graph, &graph.backward));
	histories_deinit(&graph);
}

TEST(other_draws_are_one_finding_and_every_later_call_is_examined)
{
	struct histories graph = { 0 };
	const struct diagnosis draws = { VERDICT_RNG, FAULT_DRAWS, .culprit = 1 };
	history_treat_call(&graph, &graph.forward, "a");
	assert_true(history_take_diagnosis(&graph, &graph.forward, &draws));
	assert_false(history_take_diagnosis(&graph, &graph.backward, &draws));
	assert_int_equal(history_treat_call(&graph, &graph.forward, "a"), TREATMENT_REEXAMINE);
	histories_deinit(&graph);
}

TEST(rounding_is_one_finding_whichever_op_amplifies_it)
{
	struct histories graph = { 0 };
	struct diagnosis rounding = { VERDICT_ROUNDING, FAULT_AMPLIFIED, .culprit = 1 };
	assert_true(history_take_diagnosis(&graph, &graph.forward, &rounding));
	rounding.culprit = 2;
	assert_false(history_take_diagnosis(&graph, &graph.forward, &rounding));
	assert_false(graph.forward.faulty);
	histories_deinit(&graph);
}

TEST(a_cache_is_blamed_only_for_what_code_generation_could_do)
{
	struct diagnosis diagnosis = wrong;
	diagnosis.stage = STAGE_CODEGEN;
	assert_int_equal(accusation_stage(&diagnosis, false), STAGE_CODEGEN);
	assert_int_equal(accusation_stage(&diagnosis, true), STAGE_CACHE);
	diagnosis.stage = STAGE_PASS;
	assert_int_equal(accusation_stage(&diagnosis, true), STAGE_PASS);
	diagnosis = (struct diagnosis){ VERDICT_ROUNDING, .fault = FAULT_AMPLIFIED };
	assert_int_equal(accusation_stage(&diagnosis, true), STAGE_UNKNOWN);
}

TEST(only_a_masked_read_that_changes_nothing_may_leave_its_buffer)
{
	for (int bits = 0; bits < 8; bits++)
		assert_int_equal(kernel_access_is_fault(bits & 1, bits & 2, bits & 4), bits != 2);
}

RUN_TESTS(T(new_shapes_are_examined_even_after_a_fault),
	  T(other_draws_are_one_finding_and_every_later_call_is_examined),
	  T(rounding_is_one_finding_whichever_op_amplifies_it),
	  T(a_cache_is_blamed_only_for_what_code_generation_could_do),
	  T(only_a_masked_read_that_changes_nothing_may_leave_its_buffer))
