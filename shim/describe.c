// Describes and stages tensors through libtorch's C ABI, whose own headers are not valid C.
#include "shim.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
	// A copy from a device may need scratch memory there, as large as what it copies.
	PIECE_ELEMENTS = 1 << 20,
};

// Each returns 0 on success, except device_type_cpu.
static struct {
	int32_t (*get_data_ptr)(void *tensor, void **ret);
	int32_t (*get_dim)(void *tensor, int64_t *ret);
	int32_t (*get_sizes)(void *tensor, int64_t **ret);
	int32_t (*get_strides)(void *tensor, int64_t **ret);
	int32_t (*get_dtype)(void *tensor, int32_t *ret);
	int32_t (*get_device_type)(void *tensor, int32_t *ret);
	int32_t (*device_type_cpu)(void);
	int32_t (*empty_strided)(int64_t n_dims, const int64_t *sizes, const int64_t *strides,
				 int32_t dtype, int32_t device_type, int32_t device_index,
				 void **ret);
	int32_t (*_reinterpret_tensor)(void *tensor, int64_t n_dims, const int64_t *sizes,
				       const int64_t *strides, int64_t further, void **ret);
	int32_t (*copy_)(void *to, void *from, int32_t non_blocking);
	int32_t (*delete_tensor_object)(void *tensor);
} torch;

#define ENTRY(name)                                                                                \
	{                                                                                          \
		"aoti_torch_" #name, (void **)&torch.name                                          \
	}

static const struct {
	const char *symbol;
	void **slot;
} entries[] = {
	ENTRY(get_data_ptr),
	ENTRY(get_dim),
	ENTRY(get_sizes),
	ENTRY(get_strides),
	ENTRY(get_dtype),
	ENTRY(get_device_type),
	ENTRY(device_type_cpu),
	ENTRY(empty_strided),
	ENTRY(copy_),
	ENTRY(delete_tensor_object),
	ENTRY(_reinterpret_tensor),
};

const char *diverge_bind(void)
{
	void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
	if (!library)
		return "libtorch_cpu.so";
	for (size_t i = 0; i < sizeof(entries) / sizeof(entries[0]); i++) {
		*entries[i].slot = dlsym(library, entries[i].symbol);
		if (!*entries[i].slot)
			return entries[i].symbol;
	}
	return NULL;
}

static bool read_layout(struct shim_tensor *tensor)
{
	int64_t n_dims;
	int64_t *sizes;
	int64_t *strides;
	if (torch.get_dim(tensor->handle, &n_dims) || n_dims > SHIM_MAX_DIMS ||
	    torch.get_sizes(tensor->handle, &sizes) ||
	    torch.get_strides(tensor->handle, &strides) ||
	    torch.get_dtype(tensor->handle, &tensor->dtype))
		return false;
	tensor->n_dims = (int32_t)n_dims;
	for (int64_t d = 0; d < n_dims; d++) {
		tensor->sizes[d] = sizes[d];
		tensor->strides[d] = strides[d];
	}
	return true;
}

// Part of a tensor on a device, and where it goes on the host. Each pair has the device's first.
struct transfer {
	int n_dims;
	int64_t sizes[SHIM_MAX_DIMS];
	void *handles[2];
	const int64_t *strides[2];
	int64_t offsets[2];
};

static bool copy_piece(const struct transfer *piece)
{
	void *views[2] = { NULL, NULL };
	bool copied = true;
	for (int side = 0; side < 2 && copied; side++)
		copied = !torch._reinterpret_tensor(piece->handles[side], piece->n_dims,
						    piece->sizes, piece->strides[side],
						    piece->offsets[side], &views[side]);
	copied = copied && !torch.copy_(views[1], views[0], 0);
	for (int side = 0; side < 2; side++)
		if (views[side])
			torch.delete_tensor_object(views[side]);
	return copied;
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the count
static bool copy_in_pieces(struct transfer part)
{
	int64_t count = 1;
	int outer = 0;
	for (int d = part.n_dims - 1; d >= 0; d--) {
		count *= part.sizes[d];
		outer = part.sizes[d] > 1 ? d : outer;
	}
	if (count <= PIECE_ELEMENTS)
		return copy_piece(&part);
	struct transfer rest = part;
	part.sizes[outer] /= 2;
	rest.sizes[outer] -= part.sizes[outer];
	for (int side = 0; side < 2; side++)
		rest.offsets[side] += part.sizes[outer] * part.strides[side][outer];
	return copy_in_pieces(part) && copy_in_pieces(rest);
}

// Replaces the tensor with a copy on the host. One that fills most of a stretch of memory keeps its
// strides, since copying that stretch runs no kernel and allocates nothing on the device.
static bool stage_on_host(struct shim_tensor *tensor)
{
	static const int64_t one = 1;
	int64_t packed[SHIM_MAX_DIMS];
	int64_t count = 1;
	int64_t span = 1;
	for (int d = tensor->n_dims - 1; d >= 0; d--) {
		packed[d] = count;
		count *= tensor->sizes[d];
		span += (tensor->sizes[d] - 1) * tensor->strides[d];
	}
	bool whole = count && span / 2 <= count;
	struct transfer transfer = { 1, { span }, { tensor->handle }, { &one, &one }, { 0 } };
	if (!whole) {
		transfer = (struct transfer){ .n_dims = tensor->n_dims,
					      .handles = { tensor->handle },
					      .strides = { tensor->strides, packed } };
		memcpy(transfer.sizes, tensor->sizes, sizeof(transfer.sizes));
	}
	if (torch.empty_strided(1, whole ? &span : &count, &one, tensor->dtype,
				torch.device_type_cpu(), 0, &transfer.handles[1]))
		return false;
	bool copied = !count || copy_in_pieces(transfer);
	torch.delete_tensor_object(tensor->handle);
	tensor->handle = transfer.handles[1];
	if (!whole)
		memcpy(tensor->strides, packed, (size_t)tensor->n_dims * sizeof(*packed));
	return copied;
}

struct shim_tensor *diverge_describe(void *handle)
{
	struct shim_tensor *tensor = calloc(1, sizeof(*tensor));
	if (!tensor) {
		torch.delete_tensor_object(handle);
		return NULL;
	}
	tensor->handle = handle;
	int32_t device;
	void *data;
	if (!read_layout(tensor) || torch.get_device_type(handle, &device) ||
	    (device != torch.device_type_cpu() && !stage_on_host(tensor)) ||
	    torch.get_data_ptr(tensor->handle, &data)) {
		diverge_release(tensor);
		return NULL;
	}
	tensor->data = (uintptr_t)data;
	return tensor;
}

void diverge_release(struct shim_tensor *tensor)
{
	if (tensor)
		torch.delete_tensor_object(tensor->handle);
	free(tensor);
}
