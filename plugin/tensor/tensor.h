// A strided view of memory. A flat index counts elements in row-major order of the shape, whatever
// the strides.
#pragma once

#include "tensor/dtype.h"
#include "util/error.h"

#include <stdint.h>
#include <sys/uio.h>

enum {
	TENSOR_MAX_DIMS = 65, // PyTorch's 64, and one for the parts of a complex number
};

// Copies these runs of a process's memory, end to end.
typedef bool tensor_reader(int pid, const struct iovec *runs, size_t count, char *to);

struct tensor {
	const struct dtype *dtype; // NULL in a zeroed tensor, which stands for "none"
	int n_dims;
	int64_t sizes[TENSOR_MAX_DIMS];
	int64_t strides[TENSOR_MAX_DIMS]; // in elements; never negative
	const char *data;
	void *owned; // freed by tensor_deinit()
	// Set for a far tensor, whose `data` is an address in another process. See pieces.h.
	tensor_reader *read;
	int pid;
};

void tensor_deinit(struct tensor *tensor);
#define auto_tensor __attribute__((cleanup(tensor_deinit)))

// Checks sizes and strides that came from outside, and gives the bytes that they reach over.
struct error *tensor_span(const struct tensor *tensor, size_t *ret);
int64_t tensor_count(const struct tensor *tensor);
bool tensor_same_shape(const struct tensor *a, const struct tensor *b);
// Splits a flat index into one index for each dimension.
void tensor_unravel(const struct tensor *tensor, int64_t index, int64_t *ret);
const char *tensor_element(const struct tensor *tensor, int64_t index);

// Views that borrow the memory of `tensor`.
// The same elements in as few dimensions as the strides allow, and at least one.
struct tensor tensor_coalesced(const struct tensor *tensor);
// A complex tensor as real numbers with a last dimension of two. Any other is unchanged.
struct tensor tensor_as_real(const struct tensor *tensor);
// Both of those.
struct tensor tensor_flat_real(const struct tensor *tensor);

// Both read `count` elements from flat index `start`, fastest from a coalesced tensor. If a far
// tensor cannot be read, the first gives NaNs and the second false.
void tensor_load(const struct tensor *real, int64_t start, size_t count, double *to);
bool tensor_pack(const struct tensor *tensor, int64_t start, size_t count, char *to);
