// Starts the user's script as our own child, with the agent inside it.
//
// The debugger attaches afterwards instead of starting it. So the script has our standard streams,
// terminal and environment, and neither a shell nor the debugger ever reads its arguments.
#pragma once

#include "process/options.h"

#include <sys/types.h>

struct interpreter {
	const char *python; // as for script_find_python()
	bool virtual_gpu;
};

// Gives the process's keeper, and our end of the agent's socket. `streams` becomes its three
// standard streams, in a session of its own; -1 shares ours. `ending` is as in keeper.h.
struct error *script_start(const struct session_options *options, int streams, int ending,
			   pid_t *pid_ret, int *fd_ret);
// The same, for an interpreter that runs a module of the agent, and prints nothing. `setting` is a
// "NAME=VALUE" for its environment, or NULL.
struct error *script_start_helper(struct interpreter interpreter, const char *module,
				  const char *setting, pid_t *pid_ret, int *fd_ret);

// `name` may be NULL, for the interpreter of the environment that this program is installed in. If
// there is none, or only the first of python3 and python in PATH has PyTorch, it is that one.
struct error *script_find_python(const char *name, char **ret);
// The path of a file that is installed beside the agent's folder.
struct error *script_find_own(const char *relative, char **ret);
