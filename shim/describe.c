// Describes and stages tensors through libtorch's C ABI, whose own headers are not valid C.
#include "shim.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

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
	ENTRY(get_data_ptr),	     ENTRY(get_dim),	   ENTRY(get_sizes),
	ENTRY(get_strides),	     ENTRY(get_dtype),	   ENTRY(get_device_type),
	ENTRY(device_type_cpu),	     ENTRY(empty_strided), ENTRY(copy_),
	ENTRY(delete_tensor_object),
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

// Replaces the tensor with a contiguous copy on the host.
static bool stage_on_host(struct shim_tensor *tensor)
{
	int64_t stride = 1;
	for (int d = tensor->n_dims - 1; d >= 0; d--) {
		tensor->strides[d] = stride;
		stride *= tensor->sizes[d] ? tensor->sizes[d] : 1;
	}
	void *copy;
	if (torch.empty_strided(tensor->n_dims, tensor->sizes, tensor->strides, tensor->dtype,
				torch.device_type_cpu(), 0, &copy))
		return false;
	bool copied = !torch.copy_(copy, tensor->handle, 0);
	torch.delete_tensor_object(tensor->handle);
	tensor->handle = copy;
	return copied;
}

struct shim_tensor *diverge_describe(void *handle, int stage)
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
	    ((stage || device != torch.device_type_cpu()) && !stage_on_host(tensor)) ||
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
