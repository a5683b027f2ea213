// Reads the script's memory. Bulk data never travels through the debugger.
#pragma once

#include "tensor/tensor.h"

#include <sys/types.h>

struct error *remote_read(pid_t pid, uint64_t address, void *to, size_t length);
// Copies the tensor that a struct shim_tensor describes. Address 0 gives a zeroed tensor.
// Whatever `*ret` held is freed first.
struct error *remote_tensor(pid_t pid, uint64_t address, struct tensor *ret);
// The same, but a large one is left where it is, and must stay there. See tensor/pieces.h.
struct error *remote_view(pid_t pid, uint64_t address, struct tensor *ret);
// The same for one that may be the script's own, such as a weight, which its forks share.
struct error *remote_view_shared(pid_t pid, uint64_t address, struct tensor *ret);
// Fails if a far tensor's memory has gone.
struct error *remote_check(const struct tensor *tensor);
struct error *remote_digest(pid_t pid, uint64_t address, uint64_t *ret);
struct error *remote_same_bits(pid_t pid, uint64_t one, uint64_t other, bool *ret);
