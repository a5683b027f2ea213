#include "unit.h"

#include "verdict/inaccuracy.h"
#include "verdict/mending.h"
#include "verdict/screen.h"

#include <float.h>

enum {
	COUNT = 4,
};

static const double ones[COUNT] = { 1, 1, 1, 1 };

static struct tensor row(const double *values)
{
	return matrix("float64", values, 0, COUNT);
}

// Each element of a side is 1 plus its error.
static struct unexplained find(const char *dtype, double error, double eagers, int64_t terms)
{
	const double ours[COUNT] = { 1 + error, 1 + error, 1 + error, 1 + error };
	const double theirs[COUNT] = { 1 + eagers, 1 - eagers, 1 + eagers, 1 - eagers };
	struct tensor compiled = row(ours);
	struct tensor eager = row(theirs);
	struct tensor exact = row(ones);
	struct trial_tensors tensors = { &compiled, &eager, &exact, .dtype = dtype_by_name(dtype) };
	struct unexplained found;
	assert_null(inaccuracy_find(&found, &tensors, terms));
	return found;
}

static size_t count(struct unexplained found)
{
	size_t number = found.count;
	unexplained_deinit(&found);
	return number;
}

TEST(an_error_counts_if_it_is_beyond_both_eagers_and_a_rounding)
{
	assert_int_equal(count(find("float32", 1e-5, 1e-7, 0)), COUNT);
	assert_int_equal(count(find("float32", 1e-5, 6e-6, 0)), 0);
	assert_int_equal(count(find("float32", 2 * FLT_EPSILON, 0, 0)), 0);
	assert_int_equal(count(find("bfloat16", 0.01, 0.003, 0)), COUNT);
	assert_int_equal(count(find("bfloat16", 0.004, 0, 0)), 0);
}

TEST(a_sum_is_run_again_only_for_an_error_that_a_term_could_make)
{
	assert_int_equal(count(find("float32", 1e-6, 0, 1000000)), COUNT);
	assert_int_equal(count(find("float32", 1e-6, 0, 1000)), 0);
	assert_int_equal(count(find("float32", 1e-5, 0, 1000)), COUNT);
}

// How many elements with an error of 1e-5 keep it.
static size_t after(double residual, double with_constants_moved)
{
	const double plain[COUNT] = { residual, residual, residual, residual };
	const double moved[COUNT] = { with_constants_moved, with_constants_moved,
				      with_constants_moved, residual };
	struct tensor tensors[] = { row(plain), row(moved) };
	struct unexplained found = find("float32", 1e-5, 0, 0);
	inaccuracy_take_residual(&found, &tensors[0]);
	inaccuracy_keep_alike(&found, &tensors[0]);
	inaccuracy_allow_constants(&found, &tensors[1]);
	return count(found);
}

TEST(only_a_residual_that_is_like_the_error_and_needs_no_constant_is_a_fault)
{
	assert_int_equal(after(1e-5, 1e-5), COUNT);
	assert_int_equal(after(1e-15, 1e-15), 0);
	assert_int_equal(after(-1e-5, -1e-5), 0);
	assert_int_equal(after(1, 1), 0);
	assert_int_equal(after(1e-5, 2e-5), 0);
}

static enum mended mend(double before, double left)
{
	const double lowered[COUNT] = { 1 + before, 1, 1, 1 };
	const double mended[COUNT] = { 1 + left, 1, 1, 1 };
	struct tensor tensors[] = { row(lowered), row(mended), row(ones) };
	return mending_judge(&tensors[0], &tensors[1], &tensors[2], false);
}

TEST(suspects_are_at_fault_only_if_eagers_ops_in_their_place_remove_the_difference)
{
	assert_int_equal(mend(1e-5, 0), MENDED_DIFFERENCE_GONE);
	assert_int_equal(mend(0, 1e-5), MENDED_NO_DIFFERENCE);
	assert_int_equal(mend(1e-15, 0), MENDED_UNDECIDED);
	assert_int_equal(mend(1e-3, 1e-3), MENDED_UNDECIDED);
}

TEST(the_screen_does_not_clear_a_slight_fault_of_every_element)
{
	const float right[COUNT] = { 1, 2, 3, 4 };
	const float rounded[COUNT] = { 1.000001F, 2, 3, 4 };
	const float scaled[COUNT] = { 1.00001F, 2.00002F, 3.00003F, 4.00004F };
	struct tensor tensors[] = { matrix("float32", right, 0, COUNT),
				    matrix("float32", rounded, 0, COUNT),
				    matrix("float32", scaled, 0, COUNT) };
	assert_true(screen_clears(&tensors[1], &tensors[0], &(unsigned){ 0 }));
	assert_false(screen_clears(&tensors[2], &tensors[0], &(unsigned){ 0 }));
}

RUN_TESTS(T(an_error_counts_if_it_is_beyond_both_eagers_and_a_rounding),
	  T(a_sum_is_run_again_only_for_an_error_that_a_term_could_make),
	  T(only_a_residual_that_is_like_the_error_and_needs_no_constant_is_a_fault),
	  T(suspects_are_at_fault_only_if_eagers_ops_in_their_place_remove_the_difference),
	  T(the_screen_does_not_clear_a_slight_fault_of_every_element))
