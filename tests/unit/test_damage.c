#include "unit.h"

#include "verdict/damage.h"

#include <math.h>

static struct unexplained unexplained_of(struct tensor compiled, struct tensor eager,
					 struct tensor exact)
{
	struct unexplained unexplained;
	assert_null(
		unexplained_init(&unexplained, &(struct trial_tensors){ &compiled, &eager, &exact,
									.dtype = eager.dtype }));
	return unexplained;
}

// Whether one element is still unexplained after one sample.
static bool stays(float compiled, float eager, double exact, double sample)
{
	struct unexplained unexplained =
		unexplained_of(matrix("float32", &compiled, 0, 1), matrix("float32", &eager, 0, 1),
			       matrix("float64", &exact, 0, 1));
	struct tensor noisy = matrix("float64", &sample, 0, 1);
	unexplained_allow_sample(&unexplained, &noisy);
	bool left = unexplained.count > 0;
	unexplained_deinit(&unexplained);
	return left;
}

TEST(the_allowance_scales_with_the_values)
{
	assert_true(stays(-1e-5F, 1e-5F, 1e-5, 1e-5 * (1 + 1e-6)));
	assert_false(stays(1e9F + 64, 1e9F, 1e9, 1e9));
	assert_true(stays(1e9F + 640, 1e9F, 1e9, 1e9));
}

TEST(eager_and_the_samples_each_widen_it)
{
	assert_false(stays(1.003F, 1.001F, 1, 1));
	assert_true(stays(1.005F, 1.001F, 1, 1));
	assert_false(stays(1.003F, 1, 1, 0.999));
	assert_true(stays(1.005F, 1, 1, 0.999));
}

TEST(infinity_needs_a_reason)
{
	assert_true(stays(INFINITY, 50, 50, 50.0001));
	assert_true(stays(3, NAN, NAN, NAN));
	assert_false(stays(NAN, INFINITY, 1e39, 1e39));
	assert_false(stays(INFINITY, 1e7F, 1e7, -1e7));
	assert_false(stays(NAN, 0, 0, NAN));
}

enum {
	ROWS = 4,
	COLUMNS = 40,
};

static void expect_words(bool (*wrong)(int row, int column), const char *expected)
{
	static const float right[ROWS * COLUMNS];
	float compiled[ROWS * COLUMNS];
	for (int i = 0; i < ROWS * COLUMNS; i++)
		compiled[i] = wrong(i / COLUMNS, i % COLUMNS);
	struct tensor shape = matrix("float32", right, ROWS, COLUMNS);
	struct unexplained unexplained =
		unexplained_of(matrix("float32", compiled, ROWS, COLUMNS), shape, shape);
	struct damage_map map = { 0 };
	damage_map_add(&map, &shape, NULL, &unexplained);
	auto_free char *words = damage_describe(&shape, &map);
	damage_map_deinit(&map);
	assert_string_equal(words, expected);
	unexplained_deinit(&unexplained);
}

#define PATTERN(name, condition)                                                                   \
	static bool name(int row, int column)                                                      \
	{                                                                                          \
		return row >= 0 && column >= 0 && (condition);                                     \
	}

PATTERN(later_rows, row > 0)
PATTERN(tail, column >= 34)
PATTERN(corner, row == 3 && column < 5)
PATTERN(one, row == 2 && column == 5)
PATTERN(lane, column % 8 == 3)
PATTERN(diagonal, column == row * row + 5)
PATTERN(all, true)

TEST(damage_is_put_into_words)
{
	expect_words(later_rows, "every batch but the first");
	expect_words(tail, "the last 6 columns");
	expect_words(corner, "the first 5 columns of the last batch");
	expect_words(one, "element [2, 5] alone");
	expect_words(lane, "one column in 8, from column 3");
	expect_words(diagonal, "4 of 160 elements, in no simple pattern");
	expect_words(all, "every element");
}

TEST(a_wrong_row_stride_is_worked_out)
{
	float memory[ROWS * 48];
	for (size_t i = 0; i < ARRAY_SIZE(memory); i++)
		memory[i] = (float)i;
	struct tensor written = matrix("float32", memory, ROWS, COLUMNS);
	struct tensor read = written;
	read.strides[0] = 48;
	struct unexplained unexplained = unexplained_of(read, written, written);
	auto_free char *words = damage_describe_stride(&read, &written, &unexplained);
	assert_string_equal(words, "written with row stride 40, read with 48");
	unexplained_deinit(&unexplained);
}

RUN_TESTS(T(the_allowance_scales_with_the_values), T(eager_and_the_samples_each_widen_it),
	  T(infinity_needs_a_reason), T(damage_is_put_into_words),
	  T(a_wrong_row_stride_is_worked_out))
