// Starts the user's script as our own child, with the agent inside it.
//
// The debugger attaches afterwards instead of starting it. So the script has our standard streams,
// terminal and environment, and neither a shell nor the debugger ever reads its arguments.
#pragma once

#include "session/options.h"

#include <sys/types.h>

// Gives the process and our end of the agent's socket. A `quiet` script has /dev/null for its
// streams.
struct error *script_start(const struct session_options *options, bool quiet, pid_t *pid_ret,
			   int *fd_ret);
