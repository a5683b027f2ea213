#include "unit.h"

#include "tensor/compare.h"
#include "tensor/pieces.h"

#include <math.h>
#include <string.h>

// Dense in a random order of dimensions, with gaps, and now and then broadcast.
static struct tensor random_layout(const struct dtype *dtype, const struct tensor *shape,
				   bool broadcast)
{
	struct tensor tensor = *shape;
	tensor.dtype = dtype;
	int64_t stride = 1 + below(2) * below(3);
	int64_t first = below(4);
	for (int i = 0; i < tensor.n_dims; i++) {
		int d = (int)((first + tensor.n_dims - 1 - i) % tensor.n_dims);
		tensor.strides[d] = broadcast && !below(8) ? 0 : stride;
		stride *= tensor.sizes[d] + below(2) + !tensor.sizes[d];
	}
	size_t span;
	assert_null(tensor_span(&tensor, &span));
	char *bytes = xcalloc(span, 1);
	for (size_t i = 0; i < span; i++)
		bytes[i] = (char)below(256);
	tensor.data = tensor.owned = bytes;
	return tensor;
}

// Mostly equal or a few bits apart. If `tame`, finite, so that whole blocks take the vector pass.
static void make_alike(const struct tensor *got, const struct tensor *want, bool tame)
{
	size_t size = want->dtype->size;
	for (int64_t i = 0; tame && i < tensor_count(want); i++)
		((char *)tensor_element(want, i))[size - 1] &= (char)0xbf;
	for (int64_t i = 0; i < tensor_count(want); i++) {
		char *element = (char *)tensor_element(got, i);
		if (tame || below(50))
			memcpy(element, tensor_element(want, i), size);
		if (!below(3))
			element[0] = (char)(element[0] ^ below(8));
	}
}

static void assert_same_extreme(struct extreme a, struct extreme b)
{
	assert_true(a.value == b.value);
	assert_int_equal(a.index, b.index);
}

static void assert_same(const struct comparison *a, const struct comparison *b)
{
	assert_memory_equal(a, b, offsetof(struct comparison, abs));
	assert_same_extreme(a->abs, b->abs);
	assert_same_extreme(a->rel, b->rel);
	assert_same_extreme(a->ulp, b->ulp);
	assert_same_extreme(a->excess, b->excess);
	assert_true(a->sum_squares == b->sum_squares ||
		    fabs(a->sum_squares - b->sum_squares) <= 1e-10 * a->sum_squares);
}

static void check_methods(const struct tensor *got, const struct tensor *want,
			  struct compare_options options)
{
	options.method = COMPARE_SCALAR;
	options.threads = 1;
	struct comparison definition = compare(got, want, &options);
	for (int method = COMPARE_BEST; method <= COMPARE_VECTOR_512; method++) {
		options.method = (enum compare_method)method;
		options.threads = (int)below(5);
		if (compare_method_available(options.method)) {
			struct comparison found = compare(got, want, &options);
			assert_same(&definition, &found);
		}
	}
}

static void check_one_seed(const struct dtype *dtype)
{
	struct tensor shape = { .n_dims = (int)below(5) };
	for (int d = 0; d < shape.n_dims; d++)
		shape.sizes[d] = below(d == 0 ? 400 : 7);
	const struct dtype *other = &dtypes[below((int64_t)n_dtypes)];
	if (below(4) || (other->kind == DTYPE_COMPLEX) != (dtype->kind == DTYPE_COMPLEX))
		other = dtype;
	auto_tensor struct tensor want = random_layout(dtype, &shape, true);
	auto_tensor struct tensor got = random_layout(other, &shape, false);
	auto_tensor struct tensor seen = random_layout(dtype_by_name("bool"), &shape, true);
	if (other == dtype)
		make_alike(&got, &want, below(2));
	for (int64_t i = 0; i < tensor_count(&seen); i++)
		*(char *)tensor_element(&seen, i) = (char)below(4);

	check_methods(&got, &want,
		      (struct compare_options){ .tolerance = { dtype->rtol, dtype->atol },
						.seen = below(3) ? NULL : &seen });
}

// Long rows of ordinary numbers, in which most blocks set no record and a few elements are odd.
TEST(the_float32_path_agrees_with_the_scalar_definition)
{
	static const float odd[] = { 0.0F, -0.0F, NAN, INFINITY, 1e-40F, 3e38F, 1e-20F, 1 };
	enum {
		COUNT = 30000
	};
	auto_free float *want = xcalloc(COUNT, sizeof(float));
	auto_free float *got = xcalloc(COUNT, sizeof(float));
	for (uint64_t round = 0; round < 200; round++) {
		seed = round;
		int64_t values = 1LL << (1 + below(23));
		int64_t steps = 1 + below(16);
		int exponent = (int)below(60) - 40;
		for (size_t i = 0; i < COUNT; i++) {
			got[i] = want[i] = ldexpf(
				(float)(below(values) + 1) * (below(2) ? 1.0F : -1.0F), exponent);
			for (int64_t n = below(steps + 1); n > 0; n--)
				got[i] = nextafterf(got[i], INFINITY);
		}
		for (int64_t n = below(4); n > 0; n--) {
			int64_t at = below(COUNT);
			got[at] = odd[below(ARRAY_SIZE(odd))];
			want[at] = below(2) ? want[at] : odd[below(ARRAY_SIZE(odd))];
		}
		struct tensor sides[] = { matrix("float32", got, 0, COUNT),
					  matrix("float32", want, 0, COUNT) };
		check_methods(
			&sides[0], &sides[1],
			(struct compare_options){ .tolerance = { 1.3e-6, below(2) ? 1e-5 : 0 } });
	}
}

TEST(vectors_and_threads_agree_with_the_scalar_definition)
{
	for (size_t d = 0; d < n_dtypes; d++) {
		for (uint64_t round = 0; round < 150; round++) {
			seed = d * 1000 + round;
			check_one_seed(&dtypes[d]);
		}
	}
}

static struct comparison compare_default(struct tensor got, struct tensor want)
{
	struct compare_options options = { .tolerance = { want.dtype->rtol, want.dtype->atol } };
	return compare(&got, &want, &options);
}

TEST(each_statistic_of_a_worked_example)
{
	const float want[] = { 1, 1000, 0x1p-10F, NAN, NAN, INFINITY, INFINITY, 0, 4 };
	const float got[] = { 1 + 0x1p-23F, 1002, 0x1p-9F, -NAN, 1, INFINITY, -INFINITY, -0.0F, 4 };
	struct comparison found = compare_default(VECTOR("float32", got), VECTOR("float32", want));
	assert_int_equal(found.compared, 9);
	assert_int_equal(found.different, 5);
	assert_int_equal(found.out_of_tolerance, 4);
	assert_int_equal(found.first_out, 1);
	assert_int_equal(found.nan_mismatches, 1);
	assert_int_equal(found.inf_mismatches, 1);
	assert_int_equal(found.zero_sign_mismatches, 1);
	assert_int_equal(found.nan_sign_mismatches, 1);
	assert_int_equal(found.got_holds, HOLDS_NAN | HOLDS_INFINITY);
	assert_int_equal(found.want_holds, HOLDS_NAN | HOLDS_PLUS_INFINITY);
	assert_same_extreme(found.abs, (struct extreme){ 2, 1 });
	assert_same_extreme(found.rel, (struct extreme){ 1, 2 });
	assert_same_extreme(found.ulp, (struct extreme){ 0x1p23, 2 });
}

TEST(large_integers_are_compared_exactly)
{
	const int64_t want[] = { INT64_MAX, INT64_MIN };
	const int64_t got[] = { INT64_MAX - 1, INT64_MIN };
	struct comparison found = compare_default(VECTOR("int64", got), VECTOR("int64", want));
	assert_int_equal(found.out_of_tolerance, 1);
	assert_same_extreme(found.abs, (struct extreme){ 1, 0 });
}

TEST(complex_numbers_differ_by_their_distance)
{
	const float want[] = { 0, 10 };
	const float got[] = { 3, 14 };
	struct comparison found =
		compare_default(matrix("complex64", got, 0, 1), matrix("complex64", want, 0, 1));
	assert_same_extreme(found.abs, (struct extreme){ 5, 0 });
	assert_same_extreme(found.rel, (struct extreme){ 0.5, 0 });
}

TEST(one_wrong_element_in_millions_is_found_by_threads)
{
	enum {
		COUNT = 3 << 20
	};
	auto_free float *want = xcalloc(COUNT, sizeof(float));
	auto_free float *got = xcalloc(COUNT, sizeof(float));
	got[COUNT - 7] = 1;
	struct comparison found = compare_default(matrix("float32", got, 0, COUNT),
						  matrix("float32", want, 0, COUNT));
	assert_int_equal(found.compared, COUNT);
	assert_int_equal(found.out_of_tolerance, 1);
	assert_int_equal(found.first_out, COUNT - 7);
}

TEST(narrow_floats_decode_to_their_published_limits)
{
	static const struct {
		const char *dtype;
		uint16_t bits;
		double value;
	} limits[] = {
		{ "float16", 0x7bff, 65504 },	      { "float16", 0x8001, -0x1p-24 },
		{ "float16", 0xfc00, -INFINITY },     { "bfloat16", 0x3f81, 1 + 0x1p-7 },
		{ "float8_e5m2", 0x7b, 57344 },	      { "float8_e4m3fn", 0x7e, 448 },
		{ "float8_e4m3fn", 0x7f, NAN },	      { "float8_e4m3fnuz", 0x7f, 240 },
		{ "float8_e5m2fnuz", 0x80, NAN },     { "float8_e5m2fnuz", 0x01, 0x1p-17 },
		{ "float8_e8m0fnu", 0x00, 0x1p-127 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		long double value =
			dtype_read(dtype_by_name(limits[i].dtype), (const char *)&limits[i].bits);
		assert_true(isnan(limits[i].value) ? isnan(value) : value == limits[i].value);
	}
}

TEST(sizes_from_outside_are_checked)
{
	size_t span;
	struct tensor huge = matrix("float64", NULL, INT64_C(1) << 40, INT64_C(1) << 40);
	auto_error struct error *overflow = tensor_span(&huge, &span);
	assert_non_null(overflow);
	struct tensor negative = matrix("float64", NULL, 2, -1);
	auto_error struct error *below_zero = tensor_span(&negative, &span);
	assert_non_null(below_zero);
}

static uint64_t digest_of(const struct tensor *tensor)
{
	uint64_t digest;
	assert_true(tensor_digest(tensor, &digest));
	return digest;
}

TEST(a_digest_follows_elements_and_not_strides)
{
	const int16_t rows[] = { 1, 2, 3, 4, 5, 6 };
	const int16_t columns[] = { 1, 4, 2, 5, 3, 6 };
	struct tensor a = matrix("int16", rows, 2, 3);
	struct tensor b = matrix("int16", columns, 2, 3);
	assert_int_not_equal(digest_of(&a), digest_of(&b));
	b.strides[0] = 1;
	b.strides[1] = 2;
	assert_int_equal(digest_of(&a), digest_of(&b));
}

RUN_TESTS(T(vectors_and_threads_agree_with_the_scalar_definition),
	  T(the_float32_path_agrees_with_the_scalar_definition),
	  T(each_statistic_of_a_worked_example), T(large_integers_are_compared_exactly),
	  T(complex_numbers_differ_by_their_distance),
	  T(one_wrong_element_in_millions_is_found_by_threads),
	  T(narrow_floats_decode_to_their_published_limits), T(sizes_from_outside_are_checked),
	  T(a_digest_follows_elements_and_not_strides))
