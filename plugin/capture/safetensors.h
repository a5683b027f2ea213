// Writes the safetensors format: a length, a JSON header, then each tensor in row-major order.
//
// The format has no type for some of PyTorch's. complex32 and complex128 are stored as real
// numbers with a last dimension of two, and the rarer float8 types as float32, which holds them
// exactly. The header's __metadata__ gives each tensor's own dtype under its name.
#pragma once

#include "tensor/tensor.h"

#include <stdio.h>

struct named_tensor {
	const char *name;
	const struct tensor *tensor; // left out if it is NULL or zeroed
};

// The size of the file.
uint64_t safetensors_size(const struct named_tensor *tensors, size_t count);
// False, with errno set, if a write failed. ESRCH says that a far tensor's process has gone.
bool safetensors_write(FILE *file, const struct named_tensor *tensors, size_t count);
