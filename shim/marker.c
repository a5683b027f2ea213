// What the debugger needs from inside the process.
#include "shim.h"

#include <sys/prctl.h>

struct shim_stop diverge_current_stop;

int diverge_abi(void)
{
	return SHIM_ABI;
}

void diverge_allow_tracing(int ancestor)
{
	// This fails where there is no Yama, and then it is not needed.
	prctl(PR_SET_PTRACER, (unsigned long)ancestor, 0, 0, 0);
}

__attribute__((noinline)) void diverge_marker(void)
{
	// Keeps the call, and the stores before it, from being optimised away.
	__asm__ volatile("" ::: "memory");
}

void diverge_stop(int64_t event, int64_t index, int64_t n_items, const uint64_t *items)
{
	diverge_current_stop = (struct shim_stop){ event, index, n_items, (uintptr_t)items };
	diverge_marker();
}
