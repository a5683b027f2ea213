#include "verdict/unexplained.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

enum {
	BLOCK = 1024,
};

// In units in the last place, with a little to spare.
#define ONE_ROUNDING 0.625

static bool same(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

// How far an element is past its first allowance; zero or less if it is within it.
static double first_look(double compiled, double eager, double exact,
			 const struct trial_tensors *tensors)
{
	const struct dtype *dtype = tensors->dtype;
	if (tensors->must_overflow && isfinite(compiled) && !isfinite(eager))
		return INFINITY;
	if (same(compiled, eager) || same(compiled, exact))
		return 0;
	if (!isfinite(compiled))
		// If eager overflowed too, which non-finite value comes of that is chance.
		return isfinite(exact) && !isfinite(eager) ? 0 : INFINITY;
	if (!isfinite(exact))
		return INFINITY;
	// Here `eager` has its constants rounded, as a kernel may have them or not.
	if (tensors->rounded_once && dtype_is_narrow(dtype))
		return fmin(fabs(compiled - exact), fabs(compiled - eager)) -
		       ONE_ROUNDING * dtype_ulp(dtype, compiled) - FLT_MIN;
	double allowed = isfinite(eager) ? UNEXPLAINED_MARGIN * fabs(eager - exact) : 0;
	if (dtype->kind != DTYPE_INTEGER)
		// Kernels may flush subnormal results to zero.
		allowed += UNEXPLAINED_ULPS * dtype_ulp(dtype, exact) +
			   (dtype->fraction_bits > FLT_MANT_DIG ? DBL_MIN : FLT_MIN);
	return fabs(compiled - exact) - allowed;
}

struct error *unexplained_add(struct unexplained *unexplained, struct unexplained_item item)
{
	if ((unexplained->count & (unexplained->count - 1)) == 0) {
		void *grown =
			reallocarray(unexplained->items, unexplained->count * 2 + 1, sizeof(item));
		if (!grown) {
			unexplained_deinit(unexplained);
			return error_format("no memory to list its differing elements");
		}
		unexplained->items = grown;
	}
	unexplained->items[unexplained->count++] = item;
	return NULL;
}

// Large 64-bit integers can differ and still be equal as doubles.
static bool differ_exactly(const struct tensor *a, const struct tensor *b, int64_t index)
{
	return dtype_read(a->dtype, tensor_element(a, index)) !=
	       dtype_read(b->dtype, tensor_element(b, index));
}

bool trial_tensors_seen(const struct trial_tensors *tensors, int64_t index)
{
	const struct tensor *seen = tensors->seen;
	int parts = tensors->dtype->kind == DTYPE_COMPLEX ? 2 : 1;
	return !seen || dtype_read(seen->dtype, tensor_element(seen, index / parts)) != 0;
}

struct error *unexplained_init(struct unexplained *unexplained, const struct trial_tensors *tensors)
{
	const struct dtype *dtype = tensors->dtype;
	*unexplained = (struct unexplained){
		.discrete = dtype->kind == DTYPE_INTEGER,
		.parts = dtype->kind == DTYPE_COMPLEX ? 2 : 1,
	};
	const struct tensor sides[] = { tensor_flat_real(tensors->compiled),
					tensor_flat_real(tensors->eager),
					tensor_flat_real(tensors->exact) };
	bool wide = !dtype_fits_double(sides[0].dtype);
	int64_t total = tensor_count(&sides[0]);
	double values[ARRAY_SIZE(sides)][BLOCK];

	for (int64_t start = 0; start < total; start += BLOCK) {
		size_t count = (size_t)MIN(BLOCK, total - start);
		for (size_t s = 0; s < ARRAY_SIZE(sides); s++)
			tensor_load(&sides[s], start, count, values[s]);
		for (size_t i = 0; i < count; i++) {
			struct unexplained_item item = {
				start + (int64_t)i, values[0][i], values[2][i],
				.beyond = first_look(values[0][i], values[1][i], values[2][i],
						     tensors)
			};
			if (wide && fabs(item.compiled) >= 0x1p53 &&
			    differ_exactly(&sides[0], &sides[1], item.index) &&
			    differ_exactly(&sides[0], &sides[2], item.index))
				item.beyond = fmax(item.beyond, 1);
			if (item.beyond > 0 && trial_tensors_seen(tensors, item.index))
				TRY(unexplained_add(unexplained, item));
		}
	}
	return NULL;
}

void unexplained_deinit(struct unexplained *unexplained)
{
	free(unexplained->items);
	*unexplained = (struct unexplained){ 0 };
}

static double value_at(const struct tensor *flat, int64_t index)
{
	double value;
	flat->dtype->load(tensor_element(flat, index), 0, 1, &value);
	return value;
}

static bool sample_explains(const struct unexplained_item *item, double sample, bool discrete)
{
	if (same(sample, item->exact))
		return false;
	// An index that can move can move anywhere. So can a value at the edge of its domain.
	if (discrete || !isfinite(sample) || !isfinite(item->exact))
		return true;
	double reach = UNEXPLAINED_MARGIN * fabs(sample - item->exact);
	// Where rounding can change a value by its own size, it can make a divisor zero.
	return reach >= (isfinite(item->compiled) ? item->beyond : fabs(item->exact));
}

void unexplained_allow_sample(struct unexplained *unexplained, const struct tensor *sample)
{
	struct tensor flat = tensor_flat_real(sample);
	size_t kept = 0;
	for (size_t i = 0; i < unexplained->count; i++) {
		const struct unexplained_item *item = &unexplained->items[i];
		if (!sample_explains(item, value_at(&flat, item->index), unexplained->discrete))
			unexplained->items[kept++] = *item;
	}
	unexplained->count = kept;
}

size_t unexplained_count_shared(const struct unexplained *unexplained, const struct tensor *other)
{
	struct tensor flat = tensor_flat_real(other);
	size_t shared = 0;
	for (size_t i = 0; i < unexplained->count; i++) {
		const struct unexplained_item *item = &unexplained->items[i];
		double value = value_at(&flat, item->index);
		// Where a reference is not finite, the error is the value itself.
		double error = fabs(item->compiled - (isfinite(item->beyond) ? item->exact : 0));
		if (same(value, item->compiled))
			shared++;
		else if (isfinite(item->compiled))
			shared += UNEXPLAINED_MARGIN * fabs(item->compiled - value) <= error;
	}
	return shared;
}

const struct unexplained_item *unexplained_worst(const struct unexplained *unexplained)
{
	const struct unexplained_item *worst = NULL;
	for (size_t i = 0; i < unexplained->count; i++)
		if (!worst || unexplained->items[i].beyond > worst->beyond)
			worst = &unexplained->items[i];
	return worst;
}
