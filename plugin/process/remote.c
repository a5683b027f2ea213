#include "process/remote.h"

#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

// Some sandboxes allow one way and not the other.
static ssize_t read_some(pid_t pid, uint64_t address, void *to, size_t length)
{
	struct iovec local = { to, length };
	struct iovec there = { (void *)(uintptr_t)address, length };
	ssize_t got = process_vm_readv(pid, &local, 1, &there, 1, 0);
	if (got >= 0 || (errno != ENOSYS && errno != EPERM))
		return got;
	auto_free char *path = xasprintf("/proc/%d/mem", (int)pid);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? -1 : pread(fd, to, length, (off_t)address);
}

struct error *remote_read(pid_t pid, uint64_t address, void *to, size_t length)
{
	for (size_t done = 0; done < length;) {
		errno = ESRCH;
		ssize_t got = read_some(pid, address + done, (char *)to + done, length - done);
		if (got <= 0)
			return error_errno("cannot read the script's memory");
		done += (size_t)got;
	}
	return NULL;
}

struct error *remote_tensor(pid_t pid, uint64_t address, struct tensor *ret)
{
	tensor_deinit(ret);
	if (!address)
		return NULL;
	struct shim_tensor described;
	TRY(remote_read(pid, address, &described, sizeof(described)));
	struct tensor tensor = { .dtype = dtype_by_code(described.dtype),
				 .n_dims = described.n_dims };
	if (!tensor.dtype)
		return error_format("diverge cannot compare tensors of dtype number %d",
				    described.dtype);
	for (int d = 0; d < tensor.n_dims && d < SHIM_MAX_DIMS; d++) {
		tensor.sizes[d] = described.sizes[d];
		tensor.strides[d] = described.strides[d];
	}
	size_t span;
	TRY(tensor_span(&tensor, &span));
	auto_free char *bytes = malloc(span ? span : 1);
	if (!bytes)
		return error_format("no memory for a tensor of %zu bytes", span);
	TRY(remote_read(pid, described.data, bytes, span));
	tensor.data = tensor.owned = take(bytes);
	*ret = tensor;
	return NULL;
}

struct error *remote_digest(pid_t pid, uint64_t address, uint64_t *ret)
{
	auto_tensor struct tensor tensor = { 0 };
	TRY(remote_tensor(pid, address, &tensor));
	*ret = tensor.dtype ? tensor_digest(&tensor) : 0;
	return NULL;
}

struct error *remote_same_bits(pid_t pid, uint64_t one, uint64_t other, bool *ret)
{
	uint64_t digests[2];
	TRY(remote_digest(pid, one, &digests[0]));
	TRY(remote_digest(pid, other, &digests[1]));
	*ret = digests[0] == digests[1];
	return NULL;
}
