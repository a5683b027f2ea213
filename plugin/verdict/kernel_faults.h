// When what a whole kernel does is a fault: leaving its buffers, raising a signal, or running on.
#pragma once

#include "verdict/evidence.h"

enum {
	// A kernel has hung if it has run this long when the time is up.
	KERNEL_HUNG_MS = 10000,
};

// For an access outside a buffer. `masked` says that only masked loads went there, and `used` that
// what they found changes a result.
bool kernel_access_is_fault(bool write, bool masked, bool used);
// Whether such an access in `launch` is more evidence for this diagnosis, and no fault of its own.
bool kernel_access_supports(const struct evidence_list *list, const struct diagnosis *diagnosis,
			    int64_t launch);
// Whether a wait status is that of a signal that a faulty kernel raises.
bool kernel_signal_is_fault(int status);
// For a line of a C++ kernel. A signal of 0 stands for a hang.
bool kernel_line_can_raise(const char *line, int signal);
