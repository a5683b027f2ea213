#include "unit.h"

#include "tensor/compare.h"
#include "tensor/pieces.h"
#include "verdict/damage.h"
#include "verdict/trial.h"

#include <string.h>

enum {
	PLANES = 2,
	ROWS = 700,
	COLUMNS = 1100,
	COUNT = PLANES * ROWS * COLUMNS,
};

static size_t runs_read;
static size_t most_read;

// The "other process" is this one, and number 0 has gone.
static bool read_here(int pid, const struct iovec *runs, size_t count, char *to)
{
	size_t total = 0;
	for (size_t i = 0; pid && i < count; total += runs[i++].iov_len)
		memcpy(to + total, runs[i].iov_base, runs[i].iov_len);
	__atomic_add_fetch(&runs_read, count, __ATOMIC_RELAXED);
	if (total > __atomic_load_n(&most_read, __ATOMIC_RELAXED))
		__atomic_store_n(&most_read, total, __ATOMIC_RELAXED);
	return pid != 0;
}

// Each element is its flat index.
static struct tensor counting(bool transposed)
{
	struct tensor tensor = { dtype_by_name("float32"),
				 3,
				 { PLANES, ROWS, COLUMNS },
				 .strides = { (int64_t)ROWS * COLUMNS, COLUMNS, 1 } };
	if (transposed) {
		tensor.strides[1] = 1;
		tensor.strides[2] = ROWS;
	}
	tensor.data = tensor.owned = xcalloc(COUNT, sizeof(float));
	for (int64_t i = 0; i < COUNT; i++)
		*(float *)tensor_element(&tensor, i) = (float)i;
	return tensor;
}

static struct tensor far(const struct tensor *tensor, int pid)
{
	struct tensor view = slab_view(NULL, tensor);
	view.read = read_here;
	view.pid = pid;
	return view;
}

TEST(a_far_tensor_is_compared_in_pieces_whatever_its_strides)
{
	auto_tensor struct tensor got = counting(false);
	auto_tensor struct tensor want = counting(true);
	*(float *)tensor_element(&got, COUNT - 1) += 7;
	*(float *)tensor_element(&got, 800000) += 3;
	struct tensor sides[] = { far(&got, 1), far(&want, 1) };
	for (int threads = 1; threads <= 4; threads++) {
		runs_read = 0;
		struct comparison found = compare(&sides[0], &sides[1],
						  &(struct compare_options){ .threads = threads });
		assert_int_equal(found.compared, COUNT);
		assert_int_equal(found.different, 2);
		assert_int_equal(found.first_out, 800000);
		assert_int_equal(found.abs.index, COUNT - 1);
		assert_int_equal(found.rel.index, COUNT - 1);
		assert_in_range(runs_read, 1, COUNT / 100);
	}
	assert_in_range(most_read, 1, sizeof(float) * 2 * PIECE_ELEMENTS);
}

TEST(a_digest_is_the_same_near_and_far_and_follows_the_order_of_pieces)
{
	auto_tensor struct tensor rows = counting(false);
	auto_tensor struct tensor columns = counting(true);
	struct tensor there = far(&columns, 1);
	uint64_t digests[3];
	assert_true(tensor_digest(&rows, &digests[0]) && tensor_digest(&there, &digests[1]));
	assert_int_equal(digests[0], digests[1]);
	for (int64_t i = 0; i < COUNT; i++)
		*(float *)tensor_element(&rows, i) = (float)((i + COUNT / 2) % COUNT);
	assert_true(tensor_digest(&rows, &digests[2]));
	assert_int_not_equal(digests[0], digests[2]);
}

TEST(what_cannot_be_read_is_not_equal)
{
	auto_tensor struct tensor tensor = counting(false);
	struct tensor gone = far(&tensor, 0);
	struct comparison found = compare(&gone, &gone, &(struct compare_options){ 0 });
	assert_true(found.unread && found.out_of_tolerance && !comparison_is_exact(&found));
	uint64_t digest;
	assert_false(tensor_digest(&gone, &digest));
}

TEST(a_slab_is_fetched_and_its_indices_lead_back)
{
	auto_tensor struct tensor tensor = counting(true);
	struct tensor there = far(&tensor, 1);
	for (int dim = 0; dim < 3; dim++) {
		struct slab slab = { dim, 1, dim ? 5 : 1 };
		struct tensor view = slab_view(&slab, &there);
		auto_tensor struct tensor here = { 0 };
		assert_true(tensor_fetch(&view, &here));
		for (int64_t i = 0; i < tensor_count(&here); i += 37)
			assert_int_equal(*(const float *)tensor_element(&here, i),
					 slab_index(&slab, &tensor, i));
	}
}

TEST(damage_is_gathered_from_slabs)
{
	struct tensor shape = matrix("float32", NULL, 3, 10);
	struct unexplained_item last_row[] = {
		{ .index = 10 }, { .index = 11 }, { .index = 12 }, { .index = 13 }, { .index = 14 }
	};
	struct unexplained wrong = { last_row, ARRAY_SIZE(last_row), .parts = 1 };
	struct damage_map map = { 0 };
	damage_map_add(&map, &shape, &(struct slab){ 1, 0, 5 }, &wrong);
	damage_map_add(&map, &shape, &(struct slab){ 1, 5, 5 }, &wrong);
	auto_free char *words = damage_describe(&shape, &map);
	damage_map_deinit(&map);
	assert_string_equal(words, "the last batch");
}

// Returns how many noisy replays it took.
static int try_slabs(struct trial *whole, int count, int first_wrong)
{
	int samples = 0;
	struct trial trial;
	trial_init(&trial, &(struct trial_facts){ .from_buffers = true });
	*whole = trial;
	for (int slab = 0; slab < count; slab++) {
		for (struct replay replay; trial_next(&trial, &replay);) {
			samples += replay.precision == PRECISION_NOISY;
			trial_take(&trial,
				   &(struct replay_result){ .remaining = slab >= first_wrong });
		}
		assert_true(trial_add_slab(whole, &trial));
	}
	return samples;
}

TEST(one_wrong_slab_convicts_and_the_rest_take_one_sample_each)
{
	struct trial whole;
	assert_int_equal(try_slabs(&whole, 10, 10), 0);
	assert_int_equal(whole.outcome, TRIAL_CLEARED);
	assert_int_equal(try_slabs(&whole, 10, 9), TRIAL_SAMPLES);
	assert_int_equal(whole.outcome, TRIAL_WRONG);
	assert_int_equal(try_slabs(&whole, 10, 0), TRIAL_SAMPLES + 9);
	assert_int_equal(whole.outcome, TRIAL_WRONG);
}

TEST(a_slab_that_cannot_be_tried_leaves_the_whole_undecided)
{
	struct trial trial;
	trial_init(&trial, &(struct trial_facts){ 0 });
	struct trial whole = trial;
	trial_take(&trial, &(struct replay_result){ .remaining = 0 });
	assert_true(trial_add_slab(&whole, &trial));
	trial_take(&trial, &(struct replay_result){ .failed = true });
	assert_false(trial_add_slab(&whole, &trial));
	assert_int_equal(whole.outcome, TRIAL_UNDECIDED);
}

RUN_TESTS(T(a_far_tensor_is_compared_in_pieces_whatever_its_strides),
	  T(a_digest_is_the_same_near_and_far_and_follows_the_order_of_pieces),
	  T(what_cannot_be_read_is_not_equal), T(a_slab_is_fetched_and_its_indices_lead_back),
	  T(damage_is_gathered_from_slabs),
	  T(one_wrong_slab_convicts_and_the_rest_take_one_sample_each),
	  T(a_slab_that_cannot_be_tried_leaves_the_whole_undecided))
