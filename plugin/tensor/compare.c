#include "tensor/compare.h"

#include "tensor/compare_f32.h"
#include "tensor/compare_simd.h"
#include "tensor/pieces.h"
#include "tensor/shares.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

// One thread's pieces, and the one that it is at.
struct share {
	const struct tensor *wholes[3]; // got, want, and seen or NULL
	const struct compare_options *options;
	int64_t first_piece;
	int64_t end_piece;

	const struct tensor *got;
	const struct tensor *want;
	const struct tensor *seen;
	struct tolerance tolerance;
	compare_simd_function *simd;
	compare_f32_function *f32; // or NULL
	int64_t first;		   // the flat index in the whole of the piece's first element
	int64_t end;		   // how many elements the piece has
	struct comparison result;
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

static unsigned holds_of(long double value)
{
	if (isfinite(value))
		return 0;
	if (isnan(value))
		return HOLDS_NAN;
	return value > 0 ? HOLDS_PLUS_INFINITY : HOLDS_MINUS_INFINITY;
}

static void compare_element(struct share *share, int64_t index, struct number a, struct number b)
{
	struct comparison *result = &share->result;
	result->got_holds |= holds_of(a.real) | holds_of(a.imaginary);
	result->want_holds |= holds_of(b.real) | holds_of(b.imaginary);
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
	for (int64_t i = 0; i < share->end; i++) {
		if (seen && dtype_read(seen->dtype, tensor_element(seen, i)) == 0)
			continue;
		share->result.compared++;
		compare_element(share, share->first + i, read_number(share->got, got_part, i),
				read_number(share->want, want_part, i));
	}
}

// Adds a block that has nothing irregular, and finds the place of whatever is new in it.
static void add_regular_block(struct share *share, int64_t start, const double *got,
			      const double *want, const struct block_summary *summary)
{
	struct comparison *result = &share->result;
	const struct dtype *dtype = share->want->dtype;
	for (int i = 0; i < COMPARE_BLOCK && summary->abs > result->abs.value; i++)
		extreme_offer(&result->abs, fabs(got[i] - want[i]), start + i);
	for (int i = 0; i < COMPARE_BLOCK && summary->rel > result->rel.value; i++)
		if (want[i] != 0)
			extreme_offer(&result->rel, fabs(got[i] - want[i]) / fabs(want[i]),
				      start + i);
	for (int i = 0; i < COMPARE_BLOCK && summary->ulp > result->ulp.value; i++)
		extreme_offer(&result->ulp, fabs(got[i] - want[i]) / dtype_ulp(dtype, want[i]),
			      start + i);
	bool seeks_first = summary->out_of_tolerance && !result->out_of_tolerance;
	for (int i = 0;
	     i < COMPARE_BLOCK && (seeks_first || summary->excess > result->excess.value); i++) {
		double gap = fabs(got[i] - want[i]);
		double allowed = share->tolerance.atol + share->tolerance.rtol * fabs(want[i]);
		extreme_offer(&result->excess, gap / allowed, start + i);
		if (seeks_first && gap > allowed) {
			result->first_out = start + i;
			seeks_first = false;
		}
	}
	result->different += summary->different;
	result->out_of_tolerance += summary->out_of_tolerance;
	result->sum_squares += summary->sum_squares;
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

// Both sides have these values.
static void add_equal_block(struct comparison *result, const double *values)
{
	// Only an exponent of all ones carries into the sign.
	uint64_t carries = 0;
	for (int i = 0; i < COMPARE_BLOCK; i++) {
		uint64_t bits;
		memcpy(&bits, &values[i], sizeof(bits));
		carries |= (bits & INT64_MAX) + (UINT64_C(1) << 52);
	}
	unsigned holds = 0;
	for (int i = 0; carries > INT64_MAX && i < COMPARE_BLOCK; i++)
		holds |= (isnan(values[i]) ? HOLDS_NAN : 0U) |
			 (values[i] == INFINITY ? HOLDS_PLUS_INFINITY : 0U) |
			 (values[i] == -INFINITY ? HOLDS_MINUS_INFINITY : 0U);
	result->got_holds |= holds;
	result->want_holds |= holds;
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
	struct compare_f32_limits quiet = compare_f32_limits_after(result, share->tolerance);

	for (int64_t start = 0; start < share->end; start += COMPARE_BLOCK) {
		size_t offset = (size_t)start * sizeof(float);
		if (share->f32 && start + COMPARE_BLOCK <= share->end &&
		    share->f32(share->got->data + offset, share->want->data + offset, &quiet,
			       result))
			continue;
		load_block(share, start, got, want);
		// The same bits are the same numbers, NaNs and infinities included.
		if (memcmp((const char *)got, (const char *)want, sizeof(got)) == 0) {
			add_equal_block(result, got);
			continue;
		}
		struct block_summary summary = share->simd(got, want, &limits);
		if (summary.irregular)
			for (int i = 0; i < COMPARE_BLOCK; i++)
				compare_element(share, share->first + start + i,
						(struct number){ got[i], 0 },
						(struct number){ want[i], 0 });
		else
			add_regular_block(share, share->first + start, got, want, &summary);
		if (share->f32)
			quiet = compare_f32_limits_after(result, share->tolerance);
	}
}

static bool is_row_of_floats(const struct tensor *flat)
{
	return flat->n_dims == 1 && flat->strides[0] == 1 &&
	       strcmp(flat->dtype->name, "float32") == 0;
}

// `sides` are in the order of the share's wholes.
static void compare_piece(struct share *share, const struct piece_reader *sides)
{
	enum compare_method method = share->options->method;
	struct tensor flat[ARRAY_SIZE(share->wholes)];
	for (size_t s = 0; s < ARRAY_SIZE(flat); s++)
		flat[s] = method == COMPARE_SCALAR ? sides[s].piece
						   : tensor_coalesced(&sides[s].piece);
	share->end = tensor_count(&flat[0]);
	share->got = &flat[0];
	share->want = &flat[1];
	share->seen = share->wholes[2] ? &flat[2] : NULL;
	bool floats = !share->seen && is_row_of_floats(&flat[0]) && is_row_of_floats(&flat[1]);
	share->f32 = floats ? compare_f32_select(method) : NULL;
	if (share->simd)
		compare_vector(share);
	else
		compare_scalar(share);
	share->got = share->want = share->seen = NULL;
}

static void count_unread(struct share *share)
{
	struct comparison *result = &share->result;
	count_out_of_tolerance(result, share->first);
	result->compared++;
	result->different++;
	result->nan_mismatches++;
	result->unread = true;
}

static void *compare_share(void *argument)
{
	struct share *share = argument;
	struct piece_reader readers[ARRAY_SIZE(share->wholes)];
	for (size_t s = 0; s < ARRAY_SIZE(readers); s++)
		readers[s] = (struct piece_reader){ share->wholes[s], .end = share->end_piece };
	share->result = nothing_compared;
	for (int64_t number = share->first_piece; number < share->end_piece; number++) {
		bool read = true;
		for (size_t s = 0; s < ARRAY_SIZE(readers) && share->wholes[s]; s++)
			read &= piece_reader_read(&readers[s], number);
		share->first = readers[0].first;
		if (read)
			compare_piece(share, readers);
		else
			count_unread(share);
	}
	for (size_t s = 0; s < ARRAY_SIZE(readers); s++)
		piece_reader_deinit(&readers[s]);
	return NULL;
}

static void comparison_extend(struct comparison *total, const struct comparison *later)
{
	if (!total->out_of_tolerance)
		total->first_out = later->first_out;
	total->unread |= later->unread;
	total->compared += later->compared;
	total->different += later->different;
	total->out_of_tolerance += later->out_of_tolerance;
	total->nan_mismatches += later->nan_mismatches;
	total->inf_mismatches += later->inf_mismatches;
	total->zero_sign_mismatches += later->zero_sign_mismatches;
	total->nan_sign_mismatches += later->nan_sign_mismatches;
	total->got_holds |= later->got_holds;
	total->want_holds |= later->want_holds;
	total->sum_squares += later->sum_squares;
	extreme_offer(&total->abs, later->abs.value, later->abs.index);
	extreme_offer(&total->rel, later->rel.value, later->rel.index);
	extreme_offer(&total->ulp, later->ulp.value, later->ulp.index);
	extreme_offer(&total->excess, later->excess.value, later->excess.index);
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
	struct share common = { { got, want, options->seen },
				options,
				.tolerance = options->tolerance };
	if (dtype_fits_double(got->dtype) && dtype_fits_double(want->dtype))
		common.simd = compare_simd_select(options->method);

	int64_t count = pieces_count(want);
	int n_shares = options->threads > 0 ? MIN(options->threads, MOST_SHARES)
					    : shares_for(tensor_count(want));
	struct share shares[MOST_SHARES];
	for (int i = 0; i < n_shares; i++) {
		shares[i] = common;
		shares[i].first_piece = count * i / n_shares;
		shares[i].end_piece = count * (i + 1) / n_shares;
	}
	shares_run(compare_share, shares, sizeof(*shares), n_shares);
	struct comparison total = nothing_compared;
	for (int i = 0; i < n_shares; i++)
		comparison_extend(&total, &shares[i].result);
	return total;
}

unsigned compare_holds(const struct tensor *tensor, const struct tensor *seen)
{
	if (!tensor->dtype || tensor->dtype->kind == DTYPE_INTEGER ||
	    (seen && !tensor_same_shape(seen, tensor)))
		return 0;
	return compare(tensor, tensor, &(struct compare_options){ .seen = seen }).got_holds;
}

double comparison_rms(const struct comparison *comparison)
{
	if (!comparison->compared)
		return 0;
	return sqrt(comparison->sum_squares / (double)comparison->compared);
}
