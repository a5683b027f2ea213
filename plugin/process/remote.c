#include "process/remote.h"

#include "shim.h"
#include "tensor/pieces.h"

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

static bool read_runs(int pid, const struct iovec *runs, size_t count, char *to)
{
	struct iovec local = { to, 0 };
	for (size_t i = 0; i < count; i++)
		local.iov_len += runs[i].iov_len;
	if (process_vm_readv(pid, &local, 1, runs, count, 0) == (ssize_t)local.iov_len)
		return true;
	for (size_t i = 0; i < count; to += runs[i++].iov_len) {
		auto_error struct error *err =
			remote_read(pid, (uintptr_t)runs[i].iov_base, to, runs[i].iov_len);
		if (err)
			return false;
	}
	return true;
}

// process_vm_readv() pins each page, which gives the process a copy of any that it shares with a
// fork. This way is slower, and does not.
static bool read_runs_unpinned(int pid, const struct iovec *runs, size_t count, char *to)
{
	auto_free char *path = xasprintf("/proc/%d/mem", pid);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	for (size_t i = 0; i < count; to += runs[i++].iov_len)
		if (pread(fd, to, runs[i].iov_len, (off_t)(uintptr_t)runs[i].iov_base) !=
		    (ssize_t)runs[i].iov_len)
			return read_runs(pid, runs + i, count - i, to);
	return true;
}

struct error *remote_check(const struct tensor *tensor)
{
	int64_t count = tensor_count(tensor);
	if (!tensor->read || !count)
		return NULL;
	char byte;
	TRY(remote_read(tensor->pid, (uintptr_t)tensor->data, &byte, 1));
	return remote_read(tensor->pid, (uintptr_t)tensor_element(tensor, count - 1), &byte, 1);
}

static struct error *describe(pid_t pid, uint64_t address, struct tensor *ret)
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
	tensor.data = (const char *)(uintptr_t)described.data;
	tensor.read = read_runs;
	tensor.pid = pid;
	*ret = tensor;
	return NULL;
}

// The elements are copied with whatever lies between them, if that is little.
static struct error *bring_here(struct tensor *tensor)
{
	struct tensor far = *tensor;
	size_t span;
	*tensor = (struct tensor){ 0 };
	TRY(tensor_span(&far, &span));
	if (span / 8 > (size_t)tensor_count(&far) * far.dtype->size)
		return tensor_fetch(&far, tensor) ? NULL
						  : error_errno("cannot read the script's memory");
	auto_free char *bytes = malloc(span ? span : 1);
	if (!bytes)
		return error_format("no memory for a tensor of %zu bytes", span);
	TRY(remote_read(far.pid, (uintptr_t)far.data, bytes, span));
	far.read = NULL;
	far.data = far.owned = take(bytes);
	*tensor = far;
	return NULL;
}

struct error *remote_tensor(pid_t pid, uint64_t address, struct tensor *ret)
{
	TRY(describe(pid, address, ret));
	return ret->dtype ? bring_here(ret) : NULL;
}

struct error *remote_view(pid_t pid, uint64_t address, struct tensor *ret)
{
	TRY(describe(pid, address, ret));
	if (!ret->dtype)
		return NULL;
	if (tensor_count(ret) <= PIECE_ELEMENTS)
		return bring_here(ret);
	struct error *err = remote_check(ret);
	if (err)
		tensor_deinit(ret);
	return err;
}

struct error *remote_view_shared(pid_t pid, uint64_t address, struct tensor *ret)
{
	TRY(remote_view(pid, address, ret));
	ret->read = ret->read ? read_runs_unpinned : NULL;
	return NULL;
}

struct error *remote_digest(pid_t pid, uint64_t address, uint64_t *ret)
{
	auto_tensor struct tensor tensor = { 0 };
	TRY(remote_view(pid, address, &tensor));
	*ret = 0;
	if (tensor.dtype && !tensor_digest(&tensor, ret))
		return error_format("cannot read the script's memory");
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
