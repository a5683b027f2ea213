// Findings for a kernel that ends the script, or never returns. A run has at most one.
#pragma once

#include "crash/site.h"

// `summary` says what happened, up to the words "in KERNEL".
void crash_record(struct graphs *graphs, const struct crash_site *site, enum fault fault,
		  const char *summary);
// `fault` is in the words of the driver or of cuda-gdb.
void crash_record_on_device(struct graphs *graphs, struct launch_site at, const char *kernel,
			    const char *fault);
