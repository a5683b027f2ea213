// Reads two tensors as logits, and counts the positions at which they choose the same class.
#pragma once

#include "tensor/tensor.h"

struct top1 {
	int64_t positions; // that were compared; in a huge tensor, only the first ones are
	int64_t agree;
};

// Both are real, have elements, and have one shape, whose last dimension is the classes. As for
// torch.argmax, a NaN is the greatest, and the first of equals wins.
struct top1 top1_compare(const struct tensor *a, const struct tensor *b);
