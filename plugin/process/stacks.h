// The script's Python stack, which Python's faulthandler writes on a signal, even from a kernel
// that never returns.
#pragma once

#include "util/json.h"

#include <sys/types.h>

// A zeroed one is not open.
struct stacks {
	pid_t pid;
	int signal;
	int fd;
	json_t *libraries; // folders whose files are not the user's
};

// Takes the agent's "hello".
void stacks_init(struct stacks *stacks, const json_t *hello);
void stacks_deinit(struct stacks *stacks);
// Forgets the last answer, and asks for a new one.
void stacks_ask(const struct stacks *stacks);
bool stacks_answered(const struct stacks *stacks);
// The "file" and "line" of the innermost frame that is the user's, on the main thread; or NULL.
json_t *stacks_place(const struct stacks *stacks);
