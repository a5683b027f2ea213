#include "tensor/sides.h"

#include <math.h>
#include <sys/param.h>

struct error *sides_settle(struct sides *sides)
{
	if (!sides->dtype)
		sides->dtype = sides->eager.dtype;
	sides->parts = sides->dtype->kind == DTYPE_COMPLEX ? 2 : 1;
	if (sides->dtype->part)
		sides->dtype = dtype_by_name(sides->dtype->part);
	sides->compiled = tensor_as_real(&sides->compiled);
	sides->eager = tensor_as_real(&sides->eager);
	if (sides->float64.dtype)
		sides->float64 = tensor_as_real(&sides->float64);
	const struct tensor *shape = &sides->compiled;
	if (!tensor_same_shape(shape, &sides->eager))
		return error_format("its compiled and eager shapes differ, so no elements pair up");
	if (sides->parts == 2 && (!shape->n_dims || shape->sizes[shape->n_dims - 1] != 2))
		return error_format("its file does not hold complex numbers");
	if (!tensor_same_shape(shape, &sides->float64))
		sides->float64 = (struct tensor){ 0 };
	if (sides->seen.dtype && (sides->seen.dtype->size != 1 ||
				  tensor_count(&sides->seen) != tensor_count(shape) / sides->parts))
		return error_format("its mask of the elements seen has the wrong size");
	return NULL;
}

static const char *element(const struct tensor *tensor, int64_t index)
{
	return tensor->data + (size_t)index * tensor->dtype->size;
}

static void load(const struct tensor *tensor, int64_t start, size_t count, double *to)
{
	tensor->dtype->load(element(tensor, start), (ptrdiff_t)tensor->dtype->size, count, to);
}

static enum match grade(const struct sides *sides, double gap, double size)
{
	return gap > sides->tolerance.atol + sides->tolerance.rtol * size ? MATCH_WRONG
									  : MATCH_CLOSE;
}

static enum match match_real(const struct sides *sides, double got, double want, double *gap)
{
	*gap = 0;
	if (got == want)
		return !signbit(got) == !signbit(want) ? MATCH_EQUAL : MATCH_CLOSE;
	if (!isfinite(got) || !isfinite(want))
		return isnan(got) && isnan(want) ? MATCH_EQUAL : MATCH_NOT_FINITE;
	*gap = fabs(got - want);
	return grade(sides, *gap, fabs(want));
}

static enum match match_complex(const struct sides *sides, int64_t index, double *gap)
{
	double got[2];
	double want[2];
	load(&sides->compiled, index - index % 2, 2, got);
	load(&sides->eager, index - index % 2, 2, want);
	enum match real = match_real(sides, got[0], want[0], gap);
	enum match imaginary = match_real(sides, got[1], want[1], gap);
	*gap = 0;
	if ((isnan(got[0]) || isnan(got[1])) && (isnan(want[0]) || isnan(want[1])))
		return MATCH_EQUAL;
	if (real == MATCH_EQUAL && imaginary == MATCH_EQUAL)
		return MATCH_EQUAL;
	double distance = hypot(got[0] - want[0], got[1] - want[1]);
	if (!isfinite(distance))
		return MATCH_NOT_FINITE;
	*gap = distance;
	return grade(sides, distance, hypot(want[0], want[1]));
}

static enum match match_wide(const struct sides *sides, int64_t index, double *gap)
{
	long double got = dtype_read(sides->compiled.dtype, element(&sides->compiled, index));
	long double want = dtype_read(sides->eager.dtype, element(&sides->eager, index));
	*gap = fabs((double)(got - want));
	return got == want ? MATCH_EQUAL : grade(sides, *gap, fabs((double)want));
}

void sides_match(const struct sides *sides, int64_t start, size_t count, enum match *matches,
		 double *gaps)
{
	if (sides->parts == 2) {
		for (size_t i = 0; i < count; i++)
			matches[i] = match_complex(sides, start + (int64_t)i, &gaps[i]);
	} else if (!dtype_fits_double(sides->eager.dtype)) {
		for (size_t i = 0; i < count; i++)
			matches[i] = match_wide(sides, start + (int64_t)i, &gaps[i]);
	} else {
		double got[SIDES_BLOCK];
		double want[SIDES_BLOCK];
		load(&sides->compiled, start, count, got);
		load(&sides->eager, start, count, want);
		for (size_t i = 0; i < count; i++)
			matches[i] = match_real(sides, got[i], want[i], &gaps[i]);
	}
	for (size_t i = 0; sides->seen.dtype && i < count; i++) {
		if (!sides->seen.data[(start + (int64_t)i) / sides->parts]) {
			matches[i] = MATCH_UNSEEN;
			gaps[i] = 0;
		}
	}
}

enum match sides_match_one(const struct sides *sides, int64_t index)
{
	enum match match;
	double gap;
	sides_match(sides, index, 1, &match, &gap);
	return match;
}

bool sides_seek(const struct sides *sides, enum match least, bool forward, int64_t budget,
		int64_t *at)
{
	int64_t total = tensor_count(&sides->compiled);
	while (budget > 0 && total) {
		int64_t next = (*at + (forward ? 1 : total - 1)) % total;
		int64_t left = forward ? total - next : next + 1;
		int64_t count = MIN(MIN(budget, left), SIDES_BLOCK);
		int64_t start = forward ? next : next - count + 1;
		enum match matches[SIDES_BLOCK];
		double gaps[SIDES_BLOCK];
		sides_match(sides, start, (size_t)count, matches, gaps);
		for (int64_t n = 0; n < count; n++) {
			*at = forward ? next + n : next - n;
			if (matches[*at - start] >= least)
				return true;
		}
		budget -= count;
	}
	return false;
}
