#include "unit.h"

#include "tensor/top1.h"
#include "verdict/concern.h"
#include "verdict/not_finite.h"

#include <math.h>

#define BOTH(holds) .compiled_holds = (holds), .eager_holds = (holds)
#define FROM(...) .inputs = { (int64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })) }

static bool find(struct evidence *items, size_t count, struct not_finite_trace *ret)
{
	struct evidence_list list = { .items = items, .count = count };
	return not_finite_find(&list, (struct not_finite_history){ 0 }, true, ret);
}

TEST(a_nan_is_followed_past_one_that_was_masked_and_back_to_its_infinity)
{
	struct evidence items[] = {
		{ BOTH(HOLDS_NAN) },
		{ FROM(0) },
		{ BOTH(HOLDS_MINUS_INFINITY), .fills = true },
		{ FROM(1), BOTH(HOLDS_PLUS_INFINITY) },
		{ FROM(2, 3), BOTH(HOLDS_NAN) },
		{ EVIDENCE_OUTPUT, FROM(4), BOTH(HOLDS_NAN) },
	};
	struct not_finite_trace trace;
	assert_true(find(items, ARRAY_SIZE(items), &trace));
	assert_true(trace.kind.nan && !trace.kind.one_sided);
	assert_int_equal(trace.origin, 4);
	assert_int_equal(trace.infinity, 3);
}

TEST(an_infinity_that_is_asked_for_or_handed_in_is_no_news)
{
	struct evidence items[] = {
		{ BOTH(HOLDS_MINUS_INFINITY), .fills = true },
		{ BOTH(HOLDS_MINUS_INFINITY), .given_holds = HOLDS_MINUS_INFINITY },
		{ EVIDENCE_OUTPUT, FROM(0, 1), BOTH(HOLDS_MINUS_INFINITY) },
	};
	struct not_finite_trace trace;
	assert_false(find(items, ARRAY_SIZE(items), &trace));
	items[1].given_holds = items[1].eager_holds = 0;
	items[2].not_finite = true;
	assert_true(find(items, ARRAY_SIZE(items), &trace));
	assert_true(!trace.kind.nan && trace.compiled && !trace.eager);
	assert_int_equal(trace.origin, 1);
}

TEST(one_that_only_eager_has_is_followed_through_eager)
{
	struct evidence items[] = {
		{ .eager_holds = HOLDS_NAN },
		{ EVIDENCE_OUTPUT, FROM(0), .eager_holds = HOLDS_NAN, .not_finite = true },
	};
	struct not_finite_trace trace;
	assert_true(find(items, ARRAY_SIZE(items), &trace));
	assert_true(trace.kind.one_sided && trace.eager);
	assert_int_equal(trace.origin, 0);
}

TEST(only_a_graver_kind_is_news)
{
	struct not_finite_history history = { 0 };
	const struct not_finite_kind gradient = { .nan = true };
	const struct not_finite_kind loss = { .nan = true, .forward = true };
	not_finite_remember(&history, gradient);
	assert_false(not_finite_is_news(history, gradient));
	assert_true(not_finite_is_news(history, loss));
	not_finite_remember(&history, loss);
	assert_false(not_finite_is_news(history, (struct not_finite_kind){ .forward = true }));
	assert_true(not_finite_is_news(history, (struct not_finite_kind){ .one_sided = true }));
}

TEST(top1_follows_argmax_through_ties_nans_and_strides)
{
	const float a[] = { 1, 5, 5, 0, NAN, 9, 3, 2, 1, -1, -2, -3 };
	// By columns.
	const float b[] = { 1, 0, 2, -1, 5, 8, 3, -9, 4, 7, 1, -9 };
	struct tensor rows = matrix("float32", a, 4, 3);
	struct tensor columns = matrix("float32", b, 4, 3);
	columns.strides[0] = 1;
	columns.strides[1] = 4;
	struct top1 found = top1_compare(&rows, &columns);
	assert_int_equal(found.positions, 4);
	assert_int_equal(found.agree, 3);
}

#define JUDGE(...) concern_judge(&impact, (struct concern_facts){ __VA_ARGS__ })

static void add(struct impact *impact, float compiled, float eager)
{
	struct tensor sides[] = { matrix("float32", &compiled, 0, 1),
				  matrix("float32", &eager, 0, 1) };
	struct comparison found = compare(&sides[0], &sides[1], &(struct compare_options){ 0 });
	impact_add(impact, &sides[1], &found);
}

TEST(a_less_accurate_result_matters_only_above_the_noise_floor)
{
	struct impact impact = { 0 };
	add(&impact, 101, 100);
	assert_int_equal(JUDGE(false, 1, 1.5, 0), CONCERN_NONE);
	assert_int_equal(JUDGE(false, 1, 9, 0.6), CONCERN_NONE);
	assert_int_equal(JUDGE(false, 1, 9, 0.1), CONCERN_LESS_ACCURATE);
	assert_int_equal(JUDGE(false, 1e6, 1, 0.6), CONCERN_STEEP);
	add(&impact, INFINITY, 1);
	assert_int_equal(JUDGE(true, 1, NAN, 9), CONCERN_NOT_FINITE);
	add(&impact, 1, INFINITY);
	assert_int_equal(JUDGE(true, 1, NAN, 9), CONCERN_NONE);
	assert_int_equal(JUDGE(false, 1, NAN, 9), CONCERN_NOT_FINITE);
}

TEST(an_output_that_is_all_rounding_matters_and_one_such_gradient_does_not)
{
	struct impact impact = { 0 };
	add(&impact, 100, 100);
	add(&impact, 1e-3F, -1e-3F);
	assert_int_equal(JUDGE(false, 1, 1, 1), CONCERN_UNSTABLE);
	assert_int_equal(JUDGE(true, 1, 1, 1), CONCERN_NONE);
}

RUN_TESTS(T(a_nan_is_followed_past_one_that_was_masked_and_back_to_its_infinity),
	  T(an_infinity_that_is_asked_for_or_handed_in_is_no_news),
	  T(one_that_only_eager_has_is_followed_through_eager), T(only_a_graver_kind_is_news),
	  T(top1_follows_argmax_through_ties_nans_and_strides),
	  T(a_less_accurate_result_matters_only_above_the_noise_floor),
	  T(an_output_that_is_all_rounding_matters_and_one_such_gradient_does_not))
