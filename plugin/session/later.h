// A later call of a graph is checked at its outputs, and examined only if they are worse than
// before.
#pragma once

#include "session/catalog.h"
#include "session/options.h"

#include <sys/types.h>

// Takes a "check" message.
bool later_call_is_worse(const struct session_options *options, struct catalog *catalog, pid_t pid,
			 const json_t *message);
