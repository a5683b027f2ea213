// The finding for a kernel that killed the process, or faulted on the device. A run has one at
// most.
#pragma once

#include "session/catalog.h"

// Whether a wait status is that of a process that faulted.
bool crash_is_fault_signal(int status);
// `call` is a message that names the call, or NULL.
void crash_record(struct catalog *catalog, const json_t *call, const char *kernel,
		  const char *summary);
void crash_record_on_device(struct catalog *catalog, const json_t *call, const char *kernel,
			    const char *fault);
