#include "unit.h"

#include "verdict/dataflow.h"
#include "verdict/python_trial.h"

#include <math.h>

enum {
	COUNT = 4096,
	MOST_STEPS = 8,
};

static float values[COUNT];

static struct tensor wave(float scale)
{
	for (int i = 0; i < COUNT; i++)
		values[i] = sinf((float)i) * scale;
	return (struct tensor){
		dtype_by_name("float32"), 1, { COUNT }, { 1 }, .data = (const char *)values
	};
}

// Each step takes the one before it, and the first is the input.
struct chain {
	struct step steps[MOST_STEPS];
	struct flow flow;
};

static void add_step(struct chain *chain, const char *op, int64_t line, float scale)
{
	static int64_t numbers[MOST_STEPS] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	size_t at = chain->flow.steps.count++;
	struct tensor tensor = wave(scale);
	chain->steps[at] =
		(struct step){ op, "", line, { numbers + at - !!at, !!at }, .exact = true };
	sketch_init(&chain->steps[at].sketch, &tensor);
	chain->flow.steps.items = chain->steps;
	chain->flow.end = (int64_t)at;
}

static struct chain python;
static struct chain compiled;

static void begin(void)
{
	python = compiled = (struct chain){ 0 };
	add_step(&python, "", 0, 1);
	add_step(&compiled, "", 0, 1);
}

static struct parting part(bool is_backend)
{
	return dataflow_part(&python.flow, &compiled.flow, is_backend);
}

TEST(an_op_that_was_only_split_is_passed_over)
{
	begin();
	add_step(&python, "fused", 1, 6);
	add_step(&compiled, "first", 1, 2);
	add_step(&compiled, "second", 1, 6);
	add_step(&python, "relu", 2, 7);
	add_step(&python, "add", 3, 8);
	add_step(&compiled, "add", 3, 9);
	struct parting parting = part(false);
	assert_int_equal(parting.kind, PARTING_DROPPED);
	assert_string_equal(python.steps[parting.at].op, "relu");
}

TEST(an_op_that_amplifies_rounding_is_not_accused)
{
	begin();
	add_step(&python, "fused", 1, 6);
	add_step(&compiled, "split", 1, 6.000001F);
	add_step(&python, "floor", 2, 10);
	add_step(&compiled, "floor", 2, 20);
	assert_int_equal(part(false).kind, PARTING_UNCLEAR);
	assert_int_equal(part(true).kind, PARTING_UNCLEAR);
}

TEST(other_operands_count_however_little_they_change_but_not_in_a_backend)
{
	begin();
	add_step(&python, "mul", 1, 2);
	add_step(&compiled, "mul", 1, 2.0002F);
	assert_int_equal(part(false).kind, PARTING_CHANGED);
	assert_int_equal(part(true).kind, PARTING_UNCLEAR);
}

TEST(a_draw_and_a_backend_that_computes_unseen_are_not_placed)
{
	begin();
	add_step(&python, "rand", 1, 2);
	add_step(&compiled, "rand", 1, 3);
	compiled.steps[1].exact = false;
	assert_int_equal(part(false).kind, PARTING_UNCLEAR);
	compiled.flow.steps.count = 0;
	compiled.flow.end = NOBODY;
	assert_int_equal(part(true).kind, PARTING_UNCLEAR);
}

TEST(one_wrong_element_shows_in_a_sketch)
{
	begin();
	add_step(&python, "copy", 1, 2);
	add_step(&compiled, "copy", 1, 2);
	assert_int_equal(part(false).kind, PARTING_NONE);
	struct tensor tensor = wave(2);
	values[1234] += 0.5F;
	sketch_init(&compiled.steps[1].sketch, &tensor);
	assert_int_equal(part(false).kind, PARTING_CHANGED);
}

static struct python_trial trial;
static struct item_gaps item;

// Plays a trial of one tensor, with this gap in each sort of run. Returns how many runs it took.
static int play(struct python_trial given, const enum gap gaps[RUN_NONE])
{
	int runs = 0;
	trial = given;
	item = (struct item_gaps){ ITEM_RESULT, .is_tensor = true };
	trial.items.items = &item;
	trial.items.count = 1;
	for (python_trial_begin(&trial); trial.run != RUN_NONE; python_trial_advance(&trial)) {
		item.gaps[trial.run] = gaps[trial.run];
		item.varied += trial.run == RUN_AGAIN && gaps[RUN_AGAIN] > GAP_ROUNDING;
		runs += trial.run != RUN_REAL;
	}
	return runs;
}

#define GAPS(...) ((const enum gap[RUN_NONE]){ __VA_ARGS__ })
#define DIFFERS [RUN_REAL] = GAP_GROSS, [RUN_CAPTURED] = GAP_GROSS, [RUN_SUBJECT] = GAP_GROSS

static const struct python_trial inductors = { true, .covered = true, .reuses = true };

TEST(a_call_that_agrees_takes_one_run_and_inductors_own_difference_two)
{
	assert_int_equal(play(inductors, GAPS([RUN_REAL] = GAP_ROUNDING)), 1);
	assert_int_equal(play(inductors, GAPS([RUN_REAL] = GAP_GROSS)), 2);
	assert_int_equal(python_trial_standing(&trial, &item), ITEM_AGREES);
}

TEST(another_backend_is_cleared_only_by_the_scripts_own_results)
{
	play((struct python_trial){ .has_real = true }, GAPS([RUN_REAL] = GAP_LARGE));
	assert_true(trial.of_backend);
	assert_int_equal(python_trial_standing(&trial, &item), ITEM_UNREPRODUCED);
}

TEST(only_a_steady_difference_is_a_suspect)
{
	play(inductors, GAPS(DIFFERS));
	assert_true(python_trial_lacks_guard(&trial, &item));
	play(inductors, GAPS(DIFFERS, [RUN_AFRESH] = GAP_GROSS));
	assert_int_equal(python_trial_standing(&trial, &item), ITEM_SUSPECT);
	assert_false(python_trial_lacks_guard(&trial, &item));
	play(inductors, GAPS(DIFFERS, [RUN_AGAIN] = GAP_SMALL));
	assert_int_equal(python_trial_standing(&trial, &item), ITEM_VARIES);
	play(inductors, GAPS(DIFFERS, [RUN_AS_COMPILING] = GAP_SMALL));
	assert_int_equal(python_trial_standing(&trial, &item), ITEM_ASKS);
}

TEST(draws_are_frozen_only_if_the_compiled_side_never_varies)
{
	struct python_trial drawing = inductors;
	drawing.chance = CHANCE_DRAWS;
	play(drawing, GAPS(DIFFERS, [RUN_AGAIN] = GAP_GROSS));
	assert_int_equal(python_trial_standing(&trial, &item), ITEM_FROZEN);
	play(drawing, GAPS(DIFFERS, [RUN_AGAIN] = GAP_GROSS, [RUN_SUBJECT_AGAIN] = GAP_GROSS));
	assert_int_equal(python_trial_standing(&trial, &item), ITEM_VARIES);
	drawing.chance = CHANCE_CLOCK;
	play(drawing, GAPS(DIFFERS, [RUN_AGAIN] = GAP_GROSS));
	assert_int_equal(python_trial_standing(&trial, &item), ITEM_VARIES);
}

RUN_TESTS(T(an_op_that_was_only_split_is_passed_over),
	  T(an_op_that_amplifies_rounding_is_not_accused),
	  T(other_operands_count_however_little_they_change_but_not_in_a_backend),
	  T(a_draw_and_a_backend_that_computes_unseen_are_not_placed),
	  T(one_wrong_element_shows_in_a_sketch),
	  T(a_call_that_agrees_takes_one_run_and_inductors_own_difference_two),
	  T(another_backend_is_cleared_only_by_the_scripts_own_results),
	  T(only_a_steady_difference_is_a_suspect),
	  T(draws_are_frozen_only_if_the_compiled_side_never_varies))
