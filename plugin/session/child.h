// An interpreter that runs a module of the agent in place of a script, and the line to it.
#pragma once

#include "util/buffer.h"
#include "util/json.h"
#include "util/link.h"

#include <sys/types.h>

// A zeroed one has not been started.
struct child {
	pid_t pid;
	pid_t traced; // the interpreter, once it has said hello
	struct link agent;
	struct buffer received;
	struct error *(*on_message)(void *context, const char *event, json_t *message);
	void *context;
};

// Starts one that runs a saved launch. Set `on_message` and `context` first. `python` may be NULL.
struct error *child_start(struct child *child, const char *python);
// The same, for any module.
struct error *child_start_module(struct child *child, const char *python, const char *module,
				 const char *setting);
// Signals it and all that it started. Its debugger must be destroyed before child_reap().
void child_kill(const struct child *child);
// Returns its wait status.
int child_reap(struct child *child);

struct pollfd child_pollfd(const struct child *child);
// Answers "starting", and makes "fatal" an error. Every other message needs a child_reply().
struct error *child_dispatch(struct child *child);
bool child_is_listening(const struct child *child);
// Consumes `request`.
void child_reply(struct child *child, json_t *request);
