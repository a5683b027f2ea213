#include "tensor/compare.h"

#include "tensor/compare_f32.h"
#include "tensor/compare_simd.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>

enum {
	MAX_THREADS = 16,
	ELEMENTS_PER_THREAD = 1 << 18, // fewer do not pay for starting one
};

// One thread's range of flat indices.
struct share {
	const struct tensor *got;
	const struct tensor *want;
	const struct tensor *seen;
	struct tolerance tolerance;
	compare_simd_function *simd;
	compare_f32_function *f32; // or NULL
	int64_t start;
	int64_t end;
	struct comparison result;
	pthread_t thread;
	bool threaded;
};

struct number {
	long double real;
	long double imaginary;
};

static const struct comparison nothing_compared = {
	.first_out = -1,
	.abs.index = -1,
	.rel.index = -1,
	.ulp.index = -1,
	.excess.index = -1,
};

static void extreme_offer(struct extreme *extreme, double value, int64_t index)
{
	if (value > extreme->value)
		*extreme = (struct extreme){ value, index };
}

static void count_out_of_tolerance(struct comparison *result, int64_t index)
{
	if (!result->out_of_tolerance++)
		result->first_out = index;
}

static bool zero_signs_differ(long double a, long double b)
{
	return a == 0 && !signbit(a) != !signbit(b);
}

static void compare_element(struct share *share, int64_t index, struct number a, struct number b)
{
	struct comparison *result = &share->result;
	bool a_nan = isnan(a.real) || isnan(a.imaginary);
	bool b_nan = isnan(b.real) || isnan(b.imaginary);
	if (a_nan && b_nan) {
		result->nan_sign_mismatches += share->want->dtype->kind != DTYPE_COMPLEX &&
					       !signbit(a.real) != !signbit(b.real);
		return;
	}
	if (a.real == b.real && a.imaginary == b.imaginary) {
		result->zero_sign_mismatches += zero_signs_differ(a.real, b.real) ||
						zero_signs_differ(a.imaginary, b.imaginary);
		return;
	}
	result->different++;
	if (a_nan || b_nan || isinf(a.real) || isinf(a.imaginary) || isinf(b.real) ||
	    isinf(b.imaginary)) {
		++*(a_nan || b_nan ? &result->nan_mismatches : &result->inf_mismatches);
		count_out_of_tolerance(result, index);
		return;
	}

	// Floats subtract as doubles, so that they round as they do in the vector pass.
	const struct dtype *dtype = share->want->dtype;
	double gap = dtype->kind == DTYPE_INTEGER ? fabs((double)(a.real - b.real))
						  : fabs((double)a.real - (double)b.real);
	double size = fabs((double)b.real);
	if (dtype->kind == DTYPE_COMPLEX) {
		gap = hypot(gap, (double)a.imaginary - (double)b.imaginary);
		size = hypot(size, (double)b.imaginary);
	}
	double allowed = share->tolerance.atol + share->tolerance.rtol * size;
	if (gap > allowed)
		count_out_of_tolerance(result, index);
	extreme_offer(&result->abs, gap, index);
	if (size > 0)
		extreme_offer(&result->rel, gap / size, index);
	extreme_offer(&result->ulp, gap / dtype_ulp(dtype, size), index);
	extreme_offer(&result->excess, gap / allowed, index);
	result->sum_squares += gap * gap;
}

static struct number read_number(const struct tensor *tensor, const struct dtype *part,
				 int64_t index)
{
	const char *at = tensor_element(tensor, index);
	if (!part)
		return (struct number){ dtype_read(tensor->dtype, at), 0 };
	return (struct number){ dtype_read(part, at), dtype_read(part, at + part->size) };
}

static const struct dtype *part_of(const struct tensor *tensor)
{
	return tensor->dtype->part ? dtype_by_name(tensor->dtype->part) : NULL;
}

static void compare_scalar(struct share *share)
{
	const struct tensor *seen = share->seen;
	const struct dtype *got_part = part_of(share->got);
	const struct dtype *want_part = part_of(share->want);
	for (int64_t i = share->start; i < share->end; i++) {
		if (seen && dtype_read(seen->dtype, tensor_element(seen, i)) == 0)
			continue;
		share->result.compared++;
		compare_element(share, i, read_number(share->got, got_part, i),
				read_number(share->want, want_part, i));
	}
}

// Whether a block holds something whose place must be found.
static bool block_has_news(const struct block_summary *summary, const struct comparison *so_far)
{
	return summary->irregular || (summary->out_of_tolerance && !so_far->out_of_tolerance) ||
	       summary->abs > so_far->abs.value || summary->rel > so_far->rel.value ||
	       summary->ulp > so_far->ulp.value || summary->excess > so_far->excess.value;
}

// Loads a block. Elements that do not count become zero on both sides.
static void load_block(struct share *share, int64_t start, double *got, double *want)
{
	size_t count = (size_t)MIN(COMPARE_BLOCK, share->end - start);
	tensor_load(share->got, start, count, got);
	tensor_load(share->want, start, count, want);
	for (size_t i = count; i < COMPARE_BLOCK; i++)
		got[i] = want[i] = 0;
	share->result.compared += (int64_t)count;
	if (!share->seen)
		return;
	double seen[COMPARE_BLOCK];
	tensor_load(share->seen, start, count, seen);
	for (size_t i = 0; i < count; i++) {
		if (seen[i] == 0) {
			got[i] = want[i] = 0;
			share->result.compared--;
		}
	}
}

static void compare_vector(struct share *share)
{
	const struct dtype *dtype = share->want->dtype;
	const struct compare_simd_limits limits = {
		.tolerance = share->tolerance,
		.min_binade = ldexp(1, dtype->min_exponent),
		.max_binade = dtype->kind == DTYPE_INTEGER ? 1 : INFINITY,
		.ulp_scale = ldexp(1, -dtype->fraction_bits),
	};
	struct comparison *result = &share->result;
	_Alignas(64) double got[COMPARE_BLOCK];
	_Alignas(64) double want[COMPARE_BLOCK];
	struct compare_f32_limits quiet = { 0 };

	for (int64_t start = share->start; start < share->end; start += COMPARE_BLOCK) {
		size_t offset = (size_t)start * sizeof(float);
		if (share->f32 && start + COMPARE_BLOCK <= share->end &&
		    share->f32(share->got->data + offset, share->want->data + offset, &quiet,
			       result))
			continue;
		load_block(share, start, got, want);
		// The same bits are the same numbers, NaNs and infinities included.
		if (memcmp((const char *)got, (const char *)want, sizeof(got)) == 0)
			continue;
		struct block_summary summary = share->simd(got, want, &limits);
		if (block_has_news(&summary, result)) {
			for (int i = 0; i < COMPARE_BLOCK; i++)
				compare_element(share, start + i, (struct number){ got[i], 0 },
						(struct number){ want[i], 0 });
			quiet = compare_f32_limits_after(result, share->tolerance);
		} else {
			result->different += summary.different;
			result->out_of_tolerance += summary.out_of_tolerance;
			result->sum_squares += summary.sum_squares;
		}
	}
}

static void *compare_share(void *argument)
{
	struct share *share = argument;
	share->result = nothing_compared;
	if (share->simd)
		compare_vector(share);
	else
		compare_scalar(share);
	return NULL;
}

static void comparison_extend(struct comparison *total, const struct comparison *later)
{
	if (!total->out_of_tolerance)
		total->first_out = later->first_out;
	total->compared += later->compared;
	total->different += later->different;
	total->out_of_tolerance += later->out_of_tolerance;
	total->nan_mismatches += later->nan_mismatches;
	total->inf_mismatches += later->inf_mismatches;
	total->zero_sign_mismatches += later->zero_sign_mismatches;
	total->nan_sign_mismatches += later->nan_sign_mismatches;
	total->sum_squares += later->sum_squares;
	extreme_offer(&total->abs, later->abs.value, later->abs.index);
	extreme_offer(&total->rel, later->rel.value, later->rel.index);
	extreme_offer(&total->ulp, later->ulp.value, later->ulp.index);
	extreme_offer(&total->excess, later->excess.value, later->excess.index);
}

static int threads_for(int64_t count)
{
	cpu_set_t allowed;
	if (count / ELEMENTS_PER_THREAD < 2 || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return 1;
	return (int)MIN(CPU_COUNT(&allowed), count / ELEMENTS_PER_THREAD);
}

static bool is_row_of_floats(const struct tensor *flat)
{
	return flat->n_dims == 1 && flat->strides[0] == 1 &&
	       strcmp(flat->dtype->name, "float32") == 0;
}

bool compare_method_available(enum compare_method method)
{
	return method == COMPARE_SCALAR || compare_simd_select(method);
}

bool compare_possible(const struct tensor *got, const struct tensor *want)
{
	return got->dtype && want->dtype && tensor_same_shape(got, want) &&
	       (got->dtype->kind == DTYPE_COMPLEX) == (want->dtype->kind == DTYPE_COMPLEX);
}

struct comparison compare(const struct tensor *got, const struct tensor *want,
			  const struct compare_options *options)
{
	bool plain = options->method == COMPARE_SCALAR;
	struct tensor flat_got = tensor_coalesced(got);
	struct tensor flat_want = tensor_coalesced(want);
	struct tensor flat_seen;
	struct share common = {
		.got = plain ? got : &flat_got,
		.want = plain ? want : &flat_want,
		.seen = options->seen,
		.tolerance = options->tolerance,
	};
	if (options->seen && !plain) {
		flat_seen = tensor_coalesced(options->seen);
		common.seen = &flat_seen;
	}
	if (dtype_fits_double(got->dtype) && dtype_fits_double(want->dtype))
		common.simd = compare_simd_select(options->method);
	if (!options->seen && is_row_of_floats(&flat_got) && is_row_of_floats(&flat_want))
		common.f32 = compare_f32_select(options->method);

	int64_t count = tensor_count(want);
	int n_shares = options->threads > 0 ? options->threads : threads_for(count);
	n_shares = MIN(n_shares, MAX_THREADS);
	int64_t each = (count + n_shares - 1) / n_shares;
	struct share shares[MAX_THREADS];
	for (int i = 0; i < n_shares; i++) {
		shares[i] = common;
		shares[i].start = MIN(count, i * each);
		shares[i].end = MIN(count, (i + 1) * each);
		shares[i].threaded = i > 0 && !pthread_create(&shares[i].thread, NULL,
							      compare_share, &shares[i]);
	}
	struct comparison total = nothing_compared;
	for (int i = 0; i < n_shares; i++) {
		if (shares[i].threaded)
			pthread_join(shares[i].thread, NULL);
		else
			compare_share(&shares[i]);
		comparison_extend(&total, &shares[i].result);
	}
	return total;
}

double comparison_rms(const struct comparison *comparison)
{
	if (!comparison->compared)
		return 0;
	return sqrt(comparison->sum_squares / (double)comparison->compared);
}
