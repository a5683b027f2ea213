#include "verdict/inaccuracy.h"

#include "verdict/screen.h"

#include <math.h>
#include <sys/param.h>

enum {
	BLOCK = 1024,
};

// An element counts if its error is this many times eager's worst; or, where the root mean squares
// are this far apart too, eager's typical one.
#define LESS_ACCURATE 2.0
// And more than this many steps of its dtype. One rounding to a narrow float is half a step.
#define WIDE_STEPS 4.0
#define NARROW_STEPS 0.75
// Running a sum again costs a build, and most sums are less accurate than eager's. So up to this
// many steps are let pass, if that is too little to be an eighth of one term.
#define SUM_STEPS 32.0
#define LEAST_SHARE_OF_A_TERM 0.125

struct block {
	double compiled[BLOCK];
	double eager[BLOCK];
	double exact[BLOCK];
	double size[BLOCK]; // that errors are relative to; 0 for an element that does not count
	size_t count;
};

static void load(struct block *block, const struct trial_tensors *tensors, int64_t start,
		 double least_size)
{
	struct tensor compiled = tensor_flat_real(tensors->compiled);
	struct tensor eager = tensor_flat_real(tensors->eager);
	struct tensor exact = tensor_flat_real(tensors->exact);
	block->count = (size_t)MIN(BLOCK, tensor_count(&compiled) - start);
	tensor_load(&compiled, start, block->count, block->compiled);
	tensor_load(&eager, start, block->count, block->eager);
	tensor_load(&exact, start, block->count, block->exact);
	for (size_t i = 0; i < block->count; i++) {
		bool counts = isfinite(block->compiled[i] + block->eager[i] + block->exact[i]) &&
			      trial_tensors_seen(tensors, start + (int64_t)i);
		block->size[i] = counts ? fmax(fabs(block->exact[i]), least_size) : 0;
	}
}

// Relative to each element's size.
struct errors {
	double worst;
	double squares;
	double count;
};

static void add_errors(struct errors *errors, const struct block *block, const double *side)
{
	for (size_t i = 0; i < block->count; i++) {
		if (block->size[i] == 0)
			continue;
		double error = fabs(side[i] - block->exact[i]) / block->size[i];
		errors->worst = fmax(errors->worst, error);
		errors->squares += error * error;
		errors->count++;
	}
}

static double least_error(const struct dtype *dtype, int64_t terms)
{
	double step = ldexp(1, -dtype->fraction_bits);
	if (dtype_is_narrow(dtype))
		return NARROW_STEPS * step;
	double of_a_term = terms ? LEAST_SHARE_OF_A_TERM / (double)terms : 0;
	return fmax(WIDE_STEPS * step, fmin(SUM_STEPS * step, of_a_term));
}

struct error *inaccuracy_find(struct unexplained *ret, const struct trial_tensors *tensors,
			      int64_t terms)
{
	const struct dtype *dtype = tensors->dtype;
	*ret = (struct unexplained){ .parts = dtype->kind == DTYPE_COMPLEX ? 2 : 1 };
	if (dtype->kind == DTYPE_INTEGER)
		return NULL;
	int64_t total = tensor_count(tensors->compiled) * ret->parts;
	// Below the least normal number, a step no longer shrinks with the value.
	double least_size = fmax(screen_typical_size(tensors->exact) / 2,
				 ldexp(dtype_ulp(dtype, 0), dtype->fraction_bits));
	struct errors ours = { 0 };
	struct errors eagers = { 0 };
	struct block block;
	for (int64_t start = 0; start < total; start += BLOCK) {
		load(&block, tensors, start, least_size);
		add_errors(&ours, &block, block.compiled);
		add_errors(&eagers, &block, block.eager);
	}
	double usual = ours.squares > LESS_ACCURATE * LESS_ACCURATE * eagers.squares
			       ? sqrt(eagers.squares / eagers.count)
			       : eagers.worst;
	// Eager rounds every input and result of a narrow op, which is nearly as much as the fault.
	bool unlike_eager = dtype_is_narrow(dtype) && ours.squares > eagers.squares;
	double limit = fmax(unlike_eager ? 0 : LESS_ACCURATE * usual, least_error(dtype, terms));
	for (int64_t start = 0; ours.worst > limit && start < total; start += BLOCK) {
		load(&block, tensors, start, least_size);
		for (size_t i = 0; i < block.count; i++) {
			struct unexplained_item item = {
				start + (int64_t)i, block.compiled[i], block.exact[i],
				.beyond = fabs(block.compiled[i] - block.exact[i]) -
					  limit * block.size[i]
			};
			double apart = fabs(block.compiled[i] - block.eager[i]);
			if (block.size[i] > 0 && item.beyond > 0 &&
			    apart > limit * block.size[i] / 2)
				TRY(unexplained_add(ret, item));
		}
	}
	return NULL;
}

void inaccuracy_take_residual(struct unexplained *inaccurate, const struct tensor *residual)
{
	struct tensor flat = tensor_flat_real(residual);
	size_t kept = 0;
	for (size_t i = 0; i < inaccurate->count; i++) {
		struct unexplained_item item = inaccurate->items[i];
		double limit = fabs(item.compiled - item.exact) - item.beyond;
		tensor_load(&flat, item.index, 1, &item.residual);
		// Rounding may have carried the element over the limit, but not from far below it.
		if (isfinite(item.residual) && fabs(item.residual) > limit * 0.75)
			inaccurate->items[kept++] = item;
	}
	inaccurate->count = kept;
}

// Keeps the elements that pass, each with its value in the tensor; or none, if they are not the
// most.
static void keep_most(struct unexplained *inaccurate, const struct tensor *tensor,
		      bool (*passes)(const struct unexplained_item *item, double value))
{
	struct tensor flat = tensor_flat_real(tensor);
	size_t kept = 0;
	for (size_t i = 0; i < inaccurate->count; i++) {
		double value;
		tensor_load(&flat, inaccurate->items[i].index, 1, &value);
		if (passes(&inaccurate->items[i], value))
			inaccurate->items[kept++] = inaccurate->items[i];
	}
	inaccurate->count = kept * 2 > inaccurate->count ? kept : 0;
}

static bool is_like_error(const struct unexplained_item *item, double residual)
{
	double ratio = (item->compiled - item->exact) / residual;
	return ratio >= 1.0 / UNEXPLAINED_MARGIN && ratio <= UNEXPLAINED_MARGIN;
}

void inaccuracy_keep_alike(struct unexplained *inaccurate, const struct tensor *residual)
{
	keep_most(inaccurate, residual, is_like_error);
}

static bool is_unmoved(const struct unexplained_item *item, double moved)
{
	return UNEXPLAINED_MARGIN * fabs(moved - item->residual) < fabs(item->residual);
}

void inaccuracy_allow_constants(struct unexplained *inaccurate, const struct tensor *moved)
{
	keep_most(inaccurate, moved, is_unmoved);
}

static bool is_emptied(const struct unexplained_item *item, double emptied)
{
	return fabs(emptied) <= fabs(item->compiled) / 2;
}

void inaccuracy_keep_cut(struct unexplained *inaccurate, const struct tensor *emptied)
{
	keep_most(inaccurate, emptied, is_emptied);
}
