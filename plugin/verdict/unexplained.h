// The elements of a compiled tensor that rounding has not yet explained.
//
// It starts as those that are neither eager's result on the same inputs nor close to float64's.
// Each sample of what rounding could do then strikes out the elements that lie within its reach.
#pragma once

#include "tensor/tensor.h"

enum {
	// An element may be this many times as far from float64 as eager or a sample is.
	UNEXPLAINED_MARGIN = 4,
	// And this many units in the last place further.
	UNEXPLAINED_ULPS = 2,
};

struct unexplained_item {
	int64_t index; // flat, in the real view of the tensor
	double compiled;
	double exact;
	double beyond;	 // how far it is past what has been allowed from the start
	double residual; // see inaccuracy.h
};

// A zeroed one is empty.
struct unexplained {
	struct unexplained_item *items; // in order of index
	size_t count;
	bool discrete;
	int parts; // real numbers in one element
};

// A compiled tensor and its replays, which have one shape.
struct trial_tensors {
	const struct tensor *compiled;
	const struct tensor *eager;
	const struct tensor *exact;
	const struct tensor *seen; // may be NULL
	const struct dtype *dtype; // in which the result is kept
	bool rounded_once;	   // the kernel computed it in float32, and then rounded it
	bool must_overflow;	   // it is wrong to be finite where eager is not
};

// `index` is in the real view.
bool trial_tensors_seen(const struct trial_tensors *tensors, int64_t index);

struct error *unexplained_init(struct unexplained *unexplained,
			       const struct trial_tensors *tensors);
// On failure the list is emptied.
struct error *unexplained_add(struct unexplained *unexplained, struct unexplained_item item);
void unexplained_deinit(struct unexplained *unexplained);
void unexplained_allow_sample(struct unexplained *unexplained, const struct tensor *sample);
// How many of the elements `other` has much as the compiled tensor has them.
size_t unexplained_count_shared(const struct unexplained *unexplained, const struct tensor *other);
// The item that is furthest out, or NULL.
const struct unexplained_item *unexplained_worst(const struct unexplained *unexplained);
