// Findings for a kernel that ends the script, or never returns. A run has at most one.
#pragma once

#include "crash/site.h"

// Whether a wait status is that of a signal that a faulty kernel raises.
bool crash_is_fault_signal(int status);
// `summary` says what happened, up to the words "in KERNEL".
void crash_record(struct graphs *graphs, const struct site *site, const char *fault,
		  const char *summary);
// `launch` is a message that names the call, and the launch if that is known; or NULL. `fault` is
// in the words of the driver or of cuda-gdb.
void crash_record_on_device(struct graphs *graphs, const json_t *launch, const char *kernel,
			    const char *fault);
