// Device memory and pinned memory, in pages of one arena.
#include "virtual.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void reserve_arena(void)
{
	size_t page = (size_t)1 << PAGE_BITS;
	char *start = mmap(NULL, 2 * ARENA_BYTES + page, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start != MAP_FAILED)
		diverge_virtual_gpu.arena = start + (-(uintptr_t)start & (page - 1));
}

static size_t offset_of(const void *address)
{
	return (uintptr_t)address - (uintptr_t)diverge_virtual_gpu.arena;
}

static uint8_t *owner_of(const void *address)
{
	return &diverge_virtual_gpu.owners[offset_of(address) % ARENA_BYTES >> PAGE_BITS];
}

static void *on_host(const void *address)
{
	return (char *)address + (offset_of(address) < ARENA_BYTES ? ARENA_BYTES : 0);
}

// A free page stays on each side, so that an allocation's end can be found, and overrun.
static char *take_pages(size_t bytes, uint8_t owner)
{
	uint8_t *owners = diverge_virtual_gpu.owners;
	size_t count = ((bytes - 1) >> PAGE_BITS) + 1;
	for (size_t page = 0, run = 0; page < PAGES; page++) {
		run = owners[page] ? 0 : run + 1;
		if (run < count + 2)
			continue;
		char *start = diverge_virtual_gpu.arena + ((page - count) << PAGE_BITS);
		if (mprotect(on_host(start), count << PAGE_BITS, PROT_READ | PROT_WRITE) < 0)
			return NULL;
		memset(owner_of(start), owner, count);
		return start;
	}
	return NULL;
}

static int allocate(void **ret, size_t bytes, uint8_t owner)
{
	pthread_mutex_lock(&lock);
	*ret = bytes && bytes <= DEVICE_BYTES ? take_pages(bytes, owner) : NULL;
	pthread_mutex_unlock(&lock);
	return status_note(*ret || !bytes ? STATUS_OK : STATUS_NO_MEMORY);
}

static void release(void *start)
{
	if (!start)
		return;
	pthread_mutex_lock(&lock);
	size_t count = strlen((char *)owner_of(start));
	madvise(on_host(start), count << PAGE_BITS, MADV_DONTNEED);
	mprotect(on_host(start), count << PAGE_BITS, PROT_NONE);
	memset(owner_of(start), 0, count);
	pthread_mutex_unlock(&lock);
}

EXPORT int cudaMalloc(void **ret, size_t bytes)
{
	int status = status_of_device();
	return status ? status : allocate(ret, bytes, (uint8_t)(device_current() + 1));
}

EXPORT int cudaFree(void *start)
{
	release(start);
	return status_of_device();
}

EXPORT int cudaHostAlloc(void **ret, size_t bytes, unsigned flags)
{
	int status = allocate(ret, bytes, OWNER_HOST);
	*ret = on_host(*ret);
	return status;
}

EXPORT int cudaFreeHost(void *start)
{
	release(start);
	return STATUS_OK;
}

EXPORT int cudaMemGetInfo(size_t *free_ret, size_t *total_ret)
{
	size_t used = 0;
	for (size_t page = 0; page < PAGES; page++)
		used += (size_t)(diverge_virtual_gpu.owners[page] == device_current() + 1)
			<< PAGE_BITS;
	*total_ret = DEVICE_BYTES;
	*free_ret = used < DEVICE_BYTES ? DEVICE_BYTES - used : 0;
	return status_of_device();
}

// The start of a struct cudaPointerAttributes.
struct pointer_attributes {
	enum {
		MEMORY_UNKNOWN,
		MEMORY_PINNED,
		MEMORY_DEVICE
	} type;
	int device;
	const void *on_device;
	const void *on_host;
};

EXPORT int cudaPointerGetAttributes(struct pointer_attributes *ret, const void *address)
{
	uint8_t owner = offset_of(address) < 2 * ARENA_BYTES ? *owner_of(address) : 0;
	*ret = (struct pointer_attributes){ MEMORY_UNKNOWN };
	if (owner == OWNER_HOST)
		*ret = (struct pointer_attributes){ MEMORY_PINNED, 0, NULL, address };
	else if (owner && offset_of(address) < ARENA_BYTES)
		*ret = (struct pointer_attributes){ MEMORY_DEVICE, owner - 1, address, NULL };
	return STATUS_OK;
}

static int status_of_copy(const void *stream)
{
	return stream_is_recording(stream) ? status_note(STATUS_CAPTURING) : status_of_device();
}

EXPORT int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream)
{
	int status = status_of_copy(stream);
	if (!status)
		memmove(on_host(to), on_host(from), bytes);
	return status;
}

EXPORT int cudaMemcpy(void *to, const void *from, size_t bytes, int kind)
{
	return cudaMemcpyAsync(to, from, bytes, kind, NULL);
}

EXPORT int cudaMemsetAsync(void *to, int byte, size_t bytes, void *stream)
{
	int status = status_of_copy(stream);
	if (!status)
		memset(on_host(to), byte, bytes);
	return status;
}
