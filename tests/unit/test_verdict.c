#include "unit.h"

#include "verdict/accusation.h"
#include "verdict/alignment.h"
#include "verdict/closing.h"
#include "verdict/forms.h"
#include "verdict/kernel_faults.h"
#include "verdict/rounding.h"

#include <math.h>
#include <signal.h>

// What the replays of one tensor would show.
struct truth {
	bool wrong[DEPTH_SUSPECTS + 1]; // from each depth
	int explained_by_sample;	// if not wrong
	bool lowered_shares;
	bool other_draws;
	bool fails;
	bool inaccurate;
	bool has_residual;
	bool nearer_with_suspects;
	struct replay_result experiment; // if it fails
	struct alternatives alternatives;
	int64_t fitting; // of those
};

static const struct truth right = { .explained_by_sample = 0 };
static const struct truth wrong = { .wrong = { true, true, true } };
// Right on its own inputs, which a fault upstream has spoilt.
static const struct truth downstream = { .wrong = { false, true, true } };

static struct replay_result answer(const struct truth *truth, const struct replay *replay)
{
	bool explained = !truth->wrong[replay->depth] && replay->precision == PRECISION_NOISY &&
			 replay->sample >= truth->explained_by_sample;
	if (replay->precision == PRECISION_LOWERED)
		explained = truth->lowered_shares;
	if (replay->precision == PRECISION_ALTERNATIVE)
		explained = replay->sample == truth->fitting;
	if (replay->precision == PRECISION_RESIDUAL && truth->experiment.failed)
		return truth->experiment;
	if (replay->precision == PRECISION_RESIDUAL)
		explained = !truth->has_residual;
	return (struct replay_result){
		.inaccurate = truth->inaccurate && replay->precision == PRECISION_FLOAT64,
		.rms = replay->depth == DEPTH_SUSPECTS && truth->nearer_with_suspects ? 0.1 : 1,
		.failed = truth->fails,
		.remaining = explained ? 0 : 10,
		.draws_changed = replay->precision == PRECISION_REDRAWN && truth->other_draws,
	};
}

static struct numbers only(int64_t number)
{
	struct numbers numbers = { 0 };
	if (number != NOBODY)
		*append(numbers.items, numbers.count) = number;
	return numbers;
}

// The next link of a chain: op N gives tensor N from tensor N - 1.
static struct evidence *extend(struct evidence_list *list, bool stored)
{
	int64_t at = (int64_t)list->count;
	struct evidence evidence = {
		.op = at,
		.order = at,
		.reader = NOBODY,
		.overwriter = NOBODY,
		.random_op = NOBODY,
		.stored = stored,
		.inputs = only(at - 1),
		.ops = only(at),
	};
	evidence_list_add(list, &evidence);
	return &list->items[at];
}

static struct evidence *extend_output(struct evidence_list *list)
{
	struct evidence *output = extend(list, true);
	output->kind = EVIDENCE_OUTPUT;
	output->ops.count = 0;
	output->op--;
	return output;
}

static struct trial try_last(struct evidence_list *list, const struct truth *truth)
{
	int64_t tensor = (int64_t)list->count - 1;
	struct trial_facts facts = { .alternatives = truth->alternatives };
	accusation_prepare(list, tensor, (struct passes){ .reproduced = true }, &facts);
	struct trial trial;
	trial_init(&trial, &facts);
	for (struct replay replay; trial_next(&trial, &replay);) {
		struct replay_result result = answer(truth, &replay);
		trial_take(&trial, &result);
	}
	accusation_take_trial(list, tensor, &trial);
	return trial;
}

static void hear(struct evidence_list *list, bool stored, const struct truth *truth)
{
	extend(list, stored);
	try_last(list, truth);
}

static void expect_only(struct evidence_list *list, enum verdict verdict, enum fault fault,
			int64_t culprit)
{
	assert_int_equal(list->n_diagnoses, 1);
	assert_int_equal(list->diagnoses[0].verdict, verdict);
	assert_int_equal(list->diagnoses[0].fault, fault);
	assert_int_equal(list->diagnoses[0].culprit, culprit);
}

#define EVIDENCE_LIST                                                                              \
	__attribute__((cleanup(evidence_list_deinit))) struct evidence_list list = { 0 }

TEST(a_fused_fault_is_accused_once_a_buffer_bears_it_out)
{
	EVIDENCE_LIST;
	hear(&list, false, &right);
	hear(&list, false, &wrong);
	accusation_find(&list);
	assert_int_equal(list.n_diagnoses, 0);
	hear(&list, true, &downstream);
	hear(&list, true, &right);
	accusation_find(&list);
	expect_only(&list, VERDICT_MISCOMPILE, FAULT_VALUES, 1);
	assert_int_equal(list.diagnoses[0].stage, STAGE_CODEGEN);
}

TEST(an_integer_that_was_not_wrapped_is_not_blamed_on_its_readers)
{
	EVIDENCE_LIST;
	hear(&list, false, &right);
	extend(&list, false)->unwrapped = true;
	try_last(&list, &wrong);
	hear(&list, true, &wrong);
	accusation_find(&list);
	expect_only(&list, VERDICT_MISCOMPILE, FAULT_VALUES, 1);
}

static enum trial_outcome try_output_of_another_run(const struct truth *truth)
{
	struct trial trial;
	trial_init(&trial, &(struct trial_facts){ .is_output = true, .other_run = true });
	for (struct replay replay; trial_next(&trial, &replay);) {
		struct replay_result result = answer(truth, &replay);
		trial_take(&trial, &result);
	}
	return trial.outcome;
}

TEST(an_output_of_another_run_may_differ_by_all_the_rounding_since_the_inputs)
{
	assert_int_equal(
		try_output_of_another_run(&(struct truth){ .wrong = { true, true, false } }),
		TRIAL_CLEARED);
	assert_int_equal(try_output_of_another_run(&wrong), TRIAL_WRONG);
}

TEST(a_wrong_tap_alone_accuses_nobody)
{
	EVIDENCE_LIST;
	hear(&list, false, &wrong);
	hear(&list, true, &right);
	accusation_find(&list);
	assert_int_equal(list.n_diagnoses, 0);
}

TEST(a_value_computed_twice_unalike_is_no_fault)
{
	EVIDENCE_LIST;
	hear(&list, true, &(struct truth){ .wrong = { true, false, false } });
	assert_int_equal(list.items[0].standing, STANDING_CLEARED);
}

TEST(a_step_that_only_the_last_sample_crosses_is_no_fault)
{
	EVIDENCE_LIST;
	hear(&list, true, &(struct truth){ .explained_by_sample = TRIAL_SAMPLES - 1 });
	assert_int_equal(list.items[0].standing, STANDING_CLEARED);
}

TEST(a_fault_in_the_lowered_graph_must_reach_an_output)
{
	for (int reaches = 0; reaches < 2; reaches++) {
		EVIDENCE_LIST;
		extend(&list, true)->rewritten = true;
		try_last(&list, &(struct truth){ .wrong = { true, true }, .lowered_shares = true });
		extend_output(&list);
		try_last(&list, &(struct truth){ .wrong = { false, false, reaches } });
		accusation_find(&list);
		assert_int_equal(list.n_diagnoses, reaches);
		assert_int_equal(list.items[0].stage, STAGE_PASS);
	}
}

TEST(an_inaccurate_op_is_a_suspect_only_if_its_error_outlasts_float64)
{
	for (int stays = 0; stays < 2; stays++) {
		EVIDENCE_LIST;
		hear(&list, true, &(struct truth){ .inaccurate = true, .has_residual = stays });
		assert_int_equal(list.items[0].standing,
				 stays ? STANDING_AWAITS_OUTPUT : STANDING_CLEARED);
		assert_int_equal(list.items[0].proof, stays ? PROOF_FLOAT64 : PROOF_NONE);
	}
}

TEST(an_experiment_that_breaks_off_clears_nobody_and_one_that_does_not_apply_does)
{
	for (int broken = 0; broken < 2; broken++) {
		EVIDENCE_LIST;
		extend(&list, true);
		struct truth truth = { .inaccurate = true,
				       .experiment = { .failed = true, .broken = broken } };
		assert_int_equal(try_last(&list, &truth).untested, broken);
	}
}

TEST(a_step_whose_trial_broke_off_matters_if_its_op_is_inaccurate)
{
	for (int inaccurate = 0; inaccurate < 2; inaccurate++) {
		EVIDENCE_LIST;
		accusation_take_step(&list, 0, &(struct trial){ .untested = true });
		extend(&list, true);
		assert_int_equal(
			try_last(&list, &(struct truth){ .inaccurate = inaccurate }).untested,
			inaccurate);
	}
}

TEST(an_earlier_op_is_the_culprit_if_its_alternative_gives_the_wrong_values)
{
	struct alternative ways[] = { { 7, .lost_write = false }, { 8, .lost_write = true } };
	const int64_t culprits[] = { 7, 8, 0 };
	for (int fitting = 0; fitting < 3; fitting++) {
		EVIDENCE_LIST;
		hear(&list, true,
		     &(struct truth){ .wrong = { true, true, true },
				      .lowered_shares = true,
				      .alternatives = { ways, 2 },
				      .fitting = fitting });
		extend_output(&list);
		try_last(&list, &(struct truth){ .wrong[DEPTH_INPUTS] = true });
		accusation_find(&list);
		expect_only(&list, VERDICT_MISCOMPILE,
			    fitting == 1 ? FAULT_LOST_WRITE : FAULT_VALUES, culprits[fitting]);
	}
}

TEST(a_line_is_blamed_only_for_a_signal_that_it_can_raise)
{
	assert_false(kernel_line_can_raise("auto tmp2 = decltype(tmp1)(-tmp1);", SIGFPE));
	assert_true(kernel_line_can_raise("auto tmp3 = tmp0 % tmp2;", SIGFPE));
	assert_false(kernel_line_can_raise("auto tmp3 = tmp0 * tmp2;", SIGSEGV));
	assert_true(kernel_line_can_raise("auto tmp1 = in_ptr1[tmp0];", SIGSEGV));
}

TEST(a_wrong_step_counts_if_its_op_is_inaccurate_and_a_buffer_has_that_error)
{
	for (int facts = 0; facts < 4; facts++) {
		EVIDENCE_LIST;
		accusation_take_step(
			&list, 0, &(struct trial){ .outcome = TRIAL_WRONG, .proof = PROOF_STEP });
		hear(&list, false, &(struct truth){ .inaccurate = facts & 1 });
		extend(&list, true)->half = true;
		try_last(&list, &(struct truth){ .nearer_with_suspects = facts & 2 });
		accusation_find(&list);
		assert_int_equal(list.n_diagnoses, facts == 3);
	}
}

TEST(a_read_that_its_own_kernel_overwrites_is_placed_on_the_writer)
{
	EVIDENCE_LIST;
	struct evidence *view = extend(&list, false);
	view->view = true;
	view->reader = 1;
	view->overwriter = 2;
	view->ops.count = 0;
	try_last(&list, &wrong);
	hear(&list, true, &wrong);
	accusation_find(&list);
	expect_only(&list, VERDICT_MISCOMPILE, FAULT_READ, 2);
}

TEST(two_faults_are_both_found)
{
	EVIDENCE_LIST;
	hear(&list, true, &wrong);
	hear(&list, true, &right);
	hear(&list, true, &wrong);
	accusation_find(&list);
	assert_int_equal(list.n_diagnoses, 2);
	assert_int_equal(list.diagnoses[1].culprit, 2);
}

TEST(a_wrong_read_is_placed_on_the_reader_unless_a_view_chose_the_elements)
{
	for (int selects = 0; selects < 2; selects++) {
		EVIDENCE_LIST;
		hear(&list, true, &right);
		struct evidence *view = extend(&list, false);
		view->view = true;
		view->selects = selects;
		view->reader = 2;
		view->ops.count = 0;
		try_last(&list, &wrong);
		assert_false(accusation_adopt(&list.items[1], false));
		hear(&list, true, &wrong);
		accusation_find(&list);
		expect_only(&list, VERDICT_MISCOMPILE, FAULT_READ, selects ? 1 : 2);
	}
}

TEST(a_wrong_index_that_moves_share_is_placed_on_the_last_of_them)
{
	for (int stored = 0; stored < 2; stored++) {
		EVIDENCE_LIST;
		hear(&list, stored, &right);
		struct evidence *view = extend(&list, false);
		view->view = true;
		view->reader = 2;
		view->ops.count = 0;
		try_last(&list, &wrong);
		hear(&list, false, &wrong);
		hear(&list, true, &downstream);
		for (size_t i = 1; i < list.count; i++)
			list.items[i].variable = 7;
		accusation_find(&list);
		expect_only(&list, VERDICT_MISCOMPILE, FAULT_READ, stored ? 2 : 3);
	}
}

TEST(a_fault_among_unseen_ops_is_unknown)
{
	EVIDENCE_LIST;
	extend(&list, true)->hidden = only(7);
	try_last(&list, &wrong);
	accusation_find(&list);
	expect_only(&list, VERDICT_UNKNOWN, FAULT_UNPLACED, NOBODY);
}

TEST(other_draws_are_never_a_miscompile)
{
	const struct truth truths[] = { wrong, { .other_draws = true } };
	for (size_t i = 0; i < ARRAY_SIZE(truths); i++) {
		EVIDENCE_LIST;
		extend(&list, true)->random_op = 0;
		try_last(&list, &truths[i]);
		accusation_find(&list);
		expect_only(&list, VERDICT_RNG, FAULT_DRAWS, 0);
	}
}

TEST(lost_draws_do_not_clear_a_suspect_before_them)
{
	for (int suspect = 0; suspect < 2; suspect++) {
		EVIDENCE_LIST;
		hear(&list, false, suspect ? &wrong : &right);
		struct evidence *drawn = extend(&list, true);
		drawn->random_op = 1;
		drawn->inputs.count = 0;
		try_last(&list, &wrong);
		accusation_find(&list);
		expect_only(&list, VERDICT_RNG, FAULT_DRAWS, 1);
		assert_int_equal(closing_find_obstacle(&list), suspect ? 0 : NOBODY);
	}
}

static void set_errors(struct evidence *evidence, double excess, double own_ulp)
{
	evidence->excess = evidence->max_abs = excess;
	evidence->out_of_tolerance = excess > 1 ? 100 : 0;
	evidence->own =
		(struct own_error){ .any = own_ulp > 0, .can_carry = true, .max_ulp = own_ulp };
}

// Two noisy ops, a pole, and an op that hands its error on.
static void amplify(struct evidence_list *list)
{
	static const double errors[][2] = { { 0.1, 9 }, { 0.2, 1 }, { 5000, 0 }, { 9000, 0 } };
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		set_errors(extend(list, true), errors[i][0], errors[i][1]);
	set_errors(extend_output(list), 9000, 0);
}

// Tensor N alone moves the output by `effects[N]`.
static void explain(struct evidence_list *list, const double *effects, int64_t still_out)
{
	struct rounding rounding;
	rounding_init(&rounding, list);
	for (struct experiment next; rounding_next(&rounding, list, &next);) {
		double size = next.tensors.count ? effects[next.tensors.items[0]] : 33;
		rounding_take(&rounding, list, &(struct effect){ true, size, size, still_out });
	}
	rounding_find(&rounding, list);
	rounding_deinit(&rounding);
}

TEST(sources_are_ranked_by_effect_and_the_amplifier_by_gain)
{
	EVIDENCE_LIST;
	amplify(&list);
	explain(&list, (const double[]){ 20, 7000 }, 100);
	expect_only(&list, VERDICT_ROUNDING, FAULT_AMPLIFIED, 2);
	const struct diagnosis *diagnosis = &list.diagnoses[0];
	assert_int_equal(diagnosis->n_sources, 2);
	assert_int_equal(diagnosis->sources[0].tensor, 1);
	assert_true(diagnosis->noise_floor == 33);
	assert_int_equal(evidence_list_first_divergence(&list), 2);
}

TEST(a_skipped_rounding_is_precision)
{
	EVIDENCE_LIST;
	amplify(&list);
	list.items[1].half = true;
	list.items[1].own.eager_rms = 1e-3;
	explain(&list, (const double[]){ 20, 7000 }, 0);
	expect_only(&list, VERDICT_PRECISION, FAULT_AMPLIFIED, 2);
}

TEST(the_sign_of_a_zero_is_a_fault_only_where_it_matters)
{
	for (int matters = 0; matters < 2; matters++) {
		EVIDENCE_LIST;
		amplify(&list);
		list.items[1].own.signs = true;
		explain(&list, (const double[]){ 20, INFINITY }, matters ? 0 : 100);
		assert_int_equal(list.diagnoses[0].verdict,
				 matters ? VERDICT_MISCOMPILE : VERDICT_ROUNDING);
	}
}

TEST(rounding_is_not_claimed_past_an_op_that_could_not_be_tried)
{
	EVIDENCE_LIST;
	hear(&list, true, &(struct truth){ .fails = true });
	set_errors(extend_output(&list), 50, 0);
	explain(&list, (const double[]){ 0, 0 }, 0);
	expect_only(&list, VERDICT_UNKNOWN, FAULT_UNEXPLAINED, NOBODY);
}

TEST(wrong_strides_are_traced_to_where_they_begin)
{
	EVIDENCE_LIST;
	extend(&list, true);
	extend(&list, true)->strides_differ = true;
	extend(&list, true)->strides_differ = true;
	extend_output(&list);
	forms_find(&list,
		   &(struct form){ .present = true, .op = 2, .tensor = 3, .strides_differ = true },
		   1);
	expect_only(&list, VERDICT_MISCOMPILE, FAULT_STRIDES, 1);
	struct numbers sizes = { (int64_t[]){ 1, 4 }, 2 };
	assert_false(forms_strides_differ(&sizes, &(struct numbers){ (int64_t[]){ 4, 1 }, 2 },
					  &(struct numbers){ (int64_t[]){ 1, 1 }, 2 }));
}

TEST(an_output_must_not_share_memory_that_eager_keeps_apart)
{
	EVIDENCE_LIST;
	const struct form forms[] = {
		{ .present = true, .is_input = true, .op = NOBODY, .tensor = NOBODY },
		{ .present = true,
		  .op = 4,
		  .tensor = NOBODY,
		  .eager_memory = 1,
		  .eager_object = 1 },
	};
	forms_find(&list, forms, ARRAY_SIZE(forms));
	expect_only(&list, VERDICT_MISCOMPILE, FAULT_ALIAS, 4);
}

static struct fingerprint print(int64_t line, double *value)
{
	return (struct fingerprint){ .is_input = !line,
				     .is_output = line == 2,
				     .line = line,
				     .digest = (uint64_t)(*value * 1e9),
				     .tolerance = 1e-4,
				     .samples = value,
				     .n_samples = 1 };
}

// An input, then two lines, which uncompiled give 1, 2 and 3. Line 1 has an extra tensor.
static enum alignment_result align_with(double input, double first, double second)
{
	double values[] = { 1, 9, 2, 3 };
	struct fingerprint plain[] = { print(0, &values[0]), print(1, &values[1]),
				       print(1, &values[2]), print(2, &values[3]) };
	struct fingerprint captured[] = { print(0, &input), print(1, &first), print(2, &second) };
	return align(&(struct trace){ captured, 3 }, &(struct trace){ plain, 4 }).result;
}

TEST(dynamo_is_accused_only_from_the_same_inputs_and_with_a_wrong_output)
{
	assert_int_equal(align_with(1, 2, 3), ALIGNMENT_AGREES);
	assert_int_equal(align_with(1, 2.00001, 3.00001), ALIGNMENT_AGREES);
	assert_int_equal(align_with(1, 5, 6), ALIGNMENT_FAULT);
	assert_int_equal(align_with(1, 5, 3), ALIGNMENT_AGREES);
	assert_int_equal(align_with(1.00001, 5, 6), ALIGNMENT_UNCLEAR);
	assert_int_equal(align_with(1, 2.00001, 6), ALIGNMENT_UNCLEAR);
}

RUN_TESTS(T(an_experiment_that_breaks_off_clears_nobody_and_one_that_does_not_apply_does),
	  T(a_step_whose_trial_broke_off_matters_if_its_op_is_inaccurate),
	  T(an_earlier_op_is_the_culprit_if_its_alternative_gives_the_wrong_values),
	  T(a_line_is_blamed_only_for_a_signal_that_it_can_raise),
	  T(a_fused_fault_is_accused_once_a_buffer_bears_it_out),
	  T(an_integer_that_was_not_wrapped_is_not_blamed_on_its_readers),
	  T(an_output_of_another_run_may_differ_by_all_the_rounding_since_the_inputs),
	  T(a_wrong_tap_alone_accuses_nobody), T(a_value_computed_twice_unalike_is_no_fault),
	  T(a_step_that_only_the_last_sample_crosses_is_no_fault),
	  T(a_fault_in_the_lowered_graph_must_reach_an_output),
	  T(an_inaccurate_op_is_a_suspect_only_if_its_error_outlasts_float64),
	  T(a_wrong_step_counts_if_its_op_is_inaccurate_and_a_buffer_has_that_error),
	  T(a_read_that_its_own_kernel_overwrites_is_placed_on_the_writer),
	  T(two_faults_are_both_found),
	  T(a_wrong_read_is_placed_on_the_reader_unless_a_view_chose_the_elements),
	  T(a_wrong_index_that_moves_share_is_placed_on_the_last_of_them),
	  T(a_fault_among_unseen_ops_is_unknown), T(other_draws_are_never_a_miscompile),
	  T(lost_draws_do_not_clear_a_suspect_before_them),
	  T(sources_are_ranked_by_effect_and_the_amplifier_by_gain),
	  T(a_skipped_rounding_is_precision),
	  T(the_sign_of_a_zero_is_a_fault_only_where_it_matters),
	  T(rounding_is_not_claimed_past_an_op_that_could_not_be_tried),
	  T(wrong_strides_are_traced_to_where_they_begin),
	  T(an_output_must_not_share_memory_that_eager_keeps_apart),
	  T(dynamo_is_accused_only_from_the_same_inputs_and_with_a_wrong_output))
