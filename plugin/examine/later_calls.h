// A later call of a graph is compared with eager at its outputs, and examined only if need be.
#pragma once

#include "examine/graphs.h"
#include "process/options.h"

#include <sys/types.h>

// Takes a "check" message, and returns a request; or NULL once the call's entry is closed.
json_t *later_check(const struct session_options *options, struct graphs *graphs, pid_t pid,
		    const json_t *message);
