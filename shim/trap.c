// Stops a kernel's debug build at one element. A condition in the debugger would cost a millisecond
// for each iteration, and some sandboxes have no hardware watchpoints, so both are tested here.
#include "shim.h"

#include <string.h>

struct shim_trap diverge_trap;

static void hit(int64_t lane)
{
	diverge_trap.lane = lane;
	if (++diverge_trap.hits != diverge_trap.stop_at)
		return;
	// Nothing more is tested, which keeps stepping fast.
	diverge_trap.slot = -1;
	diverge_trap.watched = NULL;
	diverge_marker();
}

void diverge_trap_tap(int64_t index, int64_t lane, double value)
{
	if (diverge_trap.slot < 0 || index != diverge_trap.index)
		return;
	diverge_trap.value = value;
	hit(lane);
}

void diverge_trap_store(const void *start)
{
	const uint8_t *watched = diverge_trap.watched;
	size_t size = (size_t)diverge_trap.size;
	if (!watched || memcmp(diverge_trap.last, watched, size) == 0)
		return;
	memcpy(diverge_trap.last, watched, size);
	hit(start ? (watched - (const uint8_t *)start) / diverge_trap.size : -1);
}
