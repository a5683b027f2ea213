// The script's Python stack, which Python's faulthandler writes on a signal, even from a kernel
// that never returns.
#pragma once

#include "protocol/common.h"

#include <sys/types.h>

// A zeroed one is not open.
struct stacks {
	pid_t pid;
	int signal;
	int fd;
	struct texts libraries; // folders whose files are not the user's
};

// It borrows from `hello`.
void stacks_init(struct stacks *stacks, const struct hello_message *hello);
void stacks_deinit(struct stacks *stacks);
// Forgets the last answer, and asks for a new one.
void stacks_ask(const struct stacks *stacks);
bool stacks_answered(const struct stacks *stacks);
// The innermost frame that is the user's, on the main thread; or NULL. It lives in `arena`.
const struct source_line *stacks_place(const struct stacks *stacks, struct arena *arena);
