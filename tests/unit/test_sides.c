#include "unit.h"

#include "report/numbers.h"
#include "tensor/survey.h"

#include <math.h>
#include <string.h>

enum {
	MOST = 6000,
};

static float compiled[MOST];
static float eager[MOST];
static uint8_t seen[MOST];

static struct tensor contiguous(const char *dtype, const void *data, int n_dims,
				const int64_t *sizes)
{
	struct tensor tensor = { .dtype = dtype_by_name(dtype), .n_dims = n_dims, .data = data };
	int64_t stride = 1;
	for (int d = n_dims; d-- > 0; stride *= sizes[d]) {
		tensor.sizes[d] = sizes[d];
		tensor.strides[d] = stride;
	}
	return tensor;
}

static struct sides random_sides(const char *dtype)
{
	static const float others[] = { NAN, INFINITY, -0.0F, 1.000001F, 3, 50 };
	int64_t sizes[3];
	int n_dims = (int)below(4);
	for (int d = 0; d < n_dims; d++)
		sizes[d] = 1 + below(n_dims == 1 ? MOST / 2 : 14);
	for (size_t i = 0; i < MOST; i++) {
		compiled[i] = eager[i] = (float)below(2);
		seen[i] = below(10) > 0;
		if (!below(9))
			compiled[i] = others[below(ARRAY_SIZE(others))];
		if (!below(40))
			eager[i] = others[below(ARRAY_SIZE(others))];
	}
	struct sides sides = {
		.compiled = contiguous(dtype, compiled, n_dims, sizes),
		.eager = contiguous(dtype, eager, n_dims, sizes),
		.seen = contiguous("bool", seen, n_dims, sizes),
		.tolerance = { 1.3e-6, 1e-5 },
	};
	return sides;
}

TEST(a_survey_counts_what_the_comparison_counts)
{
	for (int round = 0; round < 400; round++) {
		struct sides sides = random_sides(round % 4 ? "float32" : "complex64");
		struct compare_options options = { sides.tolerance, &sides.seen, COMPARE_SCALAR,
						   1 };
		struct comparison truth = compare(&sides.compiled, &sides.eager, &options);
		assert_null(sides_settle(&sides));
		struct survey survey;
		survey_init(&survey, &sides, 1 + (int)below(20), 1 + (int)below(70));
		while (survey.done < survey.total)
			survey_advance(&survey, 1 + below(3000));

		int64_t wrong = truth.out_of_tolerance * sides.parts;
		int64_t sum = 0;
		for (int cell = 0; cell < survey.rows.count * survey.columns.count; cell++) {
			struct tally tally = survey.cells[cell];
			sum += tally.wrong;
			int row;
			int column;
			survey_locate(&survey, tally.at, &row, &column);
			if (tally.match != MATCH_UNSEEN)
				assert_int_equal(row * survey.columns.count + column, cell);
		}
		assert_int_equal(sum, wrong);
		for (int d = 0; d < sides.compiled.n_dims; d++) {
			sum = 0;
			for (int band = 0; band < survey.axes[d].count; band++)
				sum += survey.along[d][band].wrong;
			assert_int_equal(sum, wrong);
		}
		survey_deinit(&survey);
	}
}

TEST(seeking_goes_round_in_both_directions)
{
	memset(compiled, 0, sizeof(compiled));
	memset(eager, 0, sizeof(eager));
	compiled[10] = compiled[5000] = 1;
	struct sides sides = { .compiled = contiguous("float32", compiled, 1, (int64_t[]){ MOST }),
			       .eager = contiguous("float32", eager, 1, (int64_t[]){ MOST }) };
	assert_null(sides_settle(&sides));
	int64_t at = 10;
	assert_false(sides_seek(&sides, MATCH_WRONG, true, 4000, &at));
	assert_int_equal(at, 4010);
	const struct {
		bool forward;
		int64_t found;
	} steps[] = { { true, 5000 }, { true, 10 }, { false, 5000 }, { false, 10 } };
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		assert_true(sides_seek(&sides, MATCH_WRONG, steps[i].forward, MOST, &at));
		assert_int_equal(at, steps[i].found);
	}
}

TEST(large_integers_differ_by_one)
{
	const int64_t got = INT64_MAX;
	const int64_t want = INT64_MAX - 1;
	struct sides sides = { .compiled = contiguous("int64", &got, 0, NULL),
			       .eager = contiguous("int64", &want, 0, NULL) };
	assert_null(sides_settle(&sides));
	assert_int_equal(sides_match_one(&sides, 0), MATCH_WRONG);
	assert_string_equal(number_in_full(sides.dtype, got).text, "9223372036854775807");
}

TEST(numbers_are_short_and_tell_neighbours_apart)
{
	const struct dtype *single = dtype_by_name("float32");
	assert_string_equal(number_in_full(single, 0.1F).text, "0.1");
	assert_string_equal(number_in_full(single, 100).text, "100");
	assert_string_equal(number_in_full(single, -0.0F).text, "-0");
	assert_string_equal(number_in_full(single, -INFINITY).text, "-inf");
	assert_string_equal(number_to_fit(single, -1.2345678e-7F, 8).text, "-1.2e-07");
	for (int round = 0; round < 2000; round++) {
		uint32_t bits = (uint32_t)below(0x7f800000);
		float value;
		memcpy(&value, &bits, sizeof(value));
		assert_true(strtof(number_in_full(single, value).text, NULL) == value);
		assert_true(strlen(number_to_fit(single, -value, 8).text) <= 8);
	}
	assert_string_equal(number_bits(dtype_by_name("bfloat16"), "\x80\xbf").text,
			    "1 01111111 0000000");
}

RUN_TESTS(T(a_survey_counts_what_the_comparison_counts), T(seeking_goes_round_in_both_directions),
	  T(large_integers_differ_by_one), T(numbers_are_short_and_tell_neighbours_apart))
