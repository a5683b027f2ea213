#include "tensor/tensor.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
	MOST_RUNS = 1024, // that one read of another process takes
};

void tensor_deinit(struct tensor *tensor)
{
	free(tensor->owned);
	*tensor = (struct tensor){ 0 };
}

struct error *tensor_span(const struct tensor *tensor, size_t *ret)
{
	if (tensor->n_dims < 0 || tensor->n_dims >= TENSOR_MAX_DIMS)
		return error_format("a tensor cannot have %d dimensions", tensor->n_dims);
	int64_t packed = (int64_t)tensor->dtype->size;
	int64_t elements = 1;
	bool overflow = false;
	for (int d = 0; d < tensor->n_dims; d++) {
		if (tensor->sizes[d] < 0 || tensor->strides[d] < 0)
			return error_format("a tensor has a negative size or stride");
		int64_t reach;
		overflow |= __builtin_mul_overflow(packed, tensor->sizes[d], &packed);
		overflow |=
			__builtin_mul_overflow(tensor->sizes[d] - 1, tensor->strides[d], &reach);
		overflow |= __builtin_add_overflow(elements, reach, &elements);
	}
	int64_t bytes;
	if (overflow || __builtin_mul_overflow(packed ? elements : 0, tensor->dtype->size, &bytes))
		return error_format("a tensor's size overflows");
	*ret = (size_t)bytes;
	return NULL;
}

int64_t tensor_count(const struct tensor *tensor)
{
	int64_t count = 1;
	for (int d = 0; d < tensor->n_dims; d++)
		count *= tensor->sizes[d];
	return count;
}

bool tensor_same_shape(const struct tensor *a, const struct tensor *b)
{
	return a->n_dims == b->n_dims &&
	       memcmp(a->sizes, b->sizes, (size_t)a->n_dims * sizeof(a->sizes[0])) == 0;
}

void tensor_unravel(const struct tensor *tensor, int64_t index, int64_t *ret)
{
	for (int d = tensor->n_dims - 1; d >= 0; d--) {
		ret[d] = index % tensor->sizes[d];
		index /= tensor->sizes[d];
	}
}

const char *tensor_element(const struct tensor *tensor, int64_t index)
{
	int64_t offset = 0;
	for (int d = tensor->n_dims - 1; d > 0; d--) {
		offset += index % tensor->sizes[d] * tensor->strides[d];
		index /= tensor->sizes[d];
	}
	if (tensor->n_dims)
		offset += index * tensor->strides[0];
	return tensor->data + (size_t)offset * tensor->dtype->size;
}

struct tensor tensor_coalesced(const struct tensor *tensor)
{
	struct tensor flat = { .dtype = tensor->dtype,
			       .data = tensor->data,
			       .read = tensor->read,
			       .pid = tensor->pid };
	flat.sizes[0] = flat.strides[0] = 1;
	int last = 0;
	for (int d = 0; d < tensor->n_dims; d++) {
		int64_t size = tensor->sizes[d];
		if (size == 1)
			continue;
		if (flat.sizes[last] == 1 || flat.strides[last] == size * tensor->strides[d])
			flat.sizes[last] *= size;
		else
			flat.sizes[++last] = size;
		flat.strides[last] = tensor->strides[d];
	}
	flat.n_dims = last + 1;
	return flat;
}

struct tensor tensor_as_real(const struct tensor *tensor)
{
	struct tensor real = *tensor;
	real.owned = NULL;
	if (tensor->dtype->kind != DTYPE_COMPLEX)
		return real;
	real.dtype = dtype_by_name(tensor->dtype->part);
	for (int d = 0; d < real.n_dims; d++)
		real.strides[d] *= 2;
	real.sizes[real.n_dims] = 2;
	real.strides[real.n_dims++] = 1;
	return real;
}

// Evenly spaced elements: what is left of one row.
struct run {
	const char *from;
	ptrdiff_t step;
	size_t count;
};

static struct run tensor_run(const struct tensor *tensor, int64_t start, size_t most)
{
	if (!tensor->n_dims)
		return (struct run){ .from = tensor->data, .count = 1 };
	int64_t width = tensor->sizes[tensor->n_dims - 1];
	return (struct run){
		.from = tensor_element(tensor, start),
		.step = tensor->strides[tensor->n_dims - 1] * (ptrdiff_t)tensor->dtype->size,
		.count = MIN(most, (size_t)(width - start % width)),
	};
}

struct tensor tensor_flat_real(const struct tensor *tensor)
{
	struct tensor real = tensor_as_real(tensor);
	return tensor_coalesced(&real);
}

static bool pack_far(const struct tensor *tensor, int64_t start, size_t count, char *to)
{
	size_t size = tensor->dtype->size;
	for (size_t done = 0; done < count;) {
		struct iovec runs[MOST_RUNS];
		size_t n_runs = 0;
		char *place = to + done * size;
		while (n_runs < MOST_RUNS && done < count) {
			struct run run = tensor_run(tensor, start + (int64_t)done, count - done);
			size_t length = run.step == (ptrdiff_t)size ? run.count : 1;
			runs[n_runs++] = (struct iovec){ (void *)run.from, length * size };
			done += length;
		}
		if (!tensor->read(tensor->pid, runs, n_runs, place))
			return false;
	}
	return true;
}

static void load_far(const struct tensor *real, int64_t start, size_t count, double *to)
{
	double bytes[MOST_RUNS];
	for (size_t done = 0; done < count; done += MOST_RUNS) {
		size_t length = MIN(MOST_RUNS, count - done);
		if (pack_far(real, start + (int64_t)done, length, (char *)bytes))
			real->dtype->load((char *)bytes, (ptrdiff_t)real->dtype->size, length,
					  to + done);
		else
			for (size_t i = 0; i < length; i++)
				to[done + i] = NAN;
	}
}

void tensor_load(const struct tensor *real, int64_t start, size_t count, double *to)
{
	if (real->read) {
		load_far(real, start, count, to);
		return;
	}
	for (size_t done = 0; done < count;) {
		struct run run = tensor_run(real, start + (int64_t)done, count - done);
		real->dtype->load(run.from, run.step, run.count, to + done);
		done += run.count;
	}
}

// With a constant size, each copy is one instruction.
static inline void gather(const struct run *run, size_t size, char *to)
{
	for (size_t i = 0; i < run->count; i++)
		memcpy(to + i * size, run->from + (ptrdiff_t)i * run->step, size);
}

bool tensor_pack(const struct tensor *tensor, int64_t start, size_t count, char *to)
{
	if (tensor->read)
		return pack_far(tensor, start, count, to);
	size_t size = tensor->dtype->size;
	for (size_t done = 0; done < count;) {
		struct run run = tensor_run(tensor, start + (int64_t)done, count - done);
		if (run.step == (ptrdiff_t)size)
			memcpy(to + done * size, run.from, run.count * size);
		else if (size == sizeof(float))
			gather(&run, sizeof(float), to + done * size);
		else
			gather(&run, size, to + done * size);
		done += run.count;
	}
	return true;
}
