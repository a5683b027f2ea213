// Catches a kernel that reads or writes outside its buffers.
#include "shim.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	MARGIN = 256 << 20,
};

static struct shim_fence *watched;
static int64_t n_watched;
static int64_t n_watches;
static struct sigaction before;
// Other kinds of thread-local storage allocate, which a signal handler must not.
static __thread __attribute__((tls_model("initial-exec"))) const uint8_t *last_fault;
static __thread __attribute__((tls_model("initial-exec"))) int64_t last_watch;

int diverge_fence_init(struct shim_fence *fence, int64_t size, int at_end)
{
	int64_t page = sysconf(_SC_PAGESIZE);
	int64_t inside = (size + page - 1) / page * page;
	int64_t length = inside + 2 * (int64_t)MARGIN;
	*fence = (struct shim_fence){ 0 };
	uint8_t *mapping = mmap(NULL, (size_t)length, PROT_NONE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (mapping == MAP_FAILED)
		return 0;
	*fence = (struct shim_fence){ .data = mapping + MARGIN + (at_end ? inside - size : 0),
				      .size = size,
				      .mapping = mapping,
				      .length = length };
	if (mmap(mapping + MARGIN, (size_t)inside + !inside,
		 inside ? PROT_READ | PROT_WRITE : PROT_NONE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return 0;
	// All of it is about to be written. Both are only hints.
	madvise(mapping + MARGIN, (size_t)inside, MADV_HUGEPAGE);
	madvise(mapping + MARGIN, (size_t)inside, MADV_POPULATE_WRITE);
	return 1;
}

void diverge_fence_deinit(struct shim_fence *fence)
{
	if (fence->mapping)
		munmap(fence->mapping, (size_t)fence->length);
}

// The margins are first opened for reading. A thread that then faults at the same place was
// writing.
static void let_through(struct shim_fence *fence, const uint8_t *address)
{
	bool writes = last_fault == address && last_watch == n_watches;
	last_fault = address;
	last_watch = n_watches;
	if (writes || !fence->strayed) {
		fence->offset = address - fence->data;
		fence->strayed = writes ? 2 : 1;
	}
	int access = fence->strayed == 2 ? PROT_READ | PROT_WRITE : PROT_READ;
	mprotect(fence->mapping, MARGIN, access);
	mprotect(fence->mapping + fence->length - MARGIN, MARGIN, access);
}

static void on_fault(int number, siginfo_t *about, void *context)
{
	(void)context;
	const uint8_t *address = about->si_addr;
	for (int64_t i = 0; i < n_watched; i++) {
		if (address >= watched[i].mapping &&
		    address < watched[i].mapping + watched[i].length) {
			let_through(&watched[i], address);
			return;
		}
	}
	// It is not ours. It happens again on return, and goes where it would have gone.
	sigaction(number, &before, NULL);
}

void diverge_watch_fences(struct shim_fence *fences, int64_t count)
{
	if (!count)
		sigaction(SIGSEGV, &before, NULL);
	watched = fences;
	n_watched = count;
	n_watches++;
	if (count)
		sigaction(SIGSEGV,
			  &(struct sigaction){ .sa_sigaction = on_fault,
					       .sa_flags = SA_SIGINFO | SA_ONSTACK },
			  &before);
}
