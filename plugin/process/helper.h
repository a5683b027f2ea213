// An interpreter that runs a module of the agent in place of a script, and the line to it.
#pragma once

#include "util/buffer.h"
#include "util/json.h"
#include "util/link.h"

#include <sys/types.h>

// A zeroed one has not been started.
struct helper {
	pid_t pid;
	pid_t traced; // the interpreter, once it has said hello
	struct link agent;
	struct buffer received;
	struct error *(*on_message)(void *context, const char *event, json_t *message);
	void *context;
};

// Starts one that runs a saved launch. Set `on_message` and `context` first. `python` may be NULL.
struct error *helper_start(struct helper *child, const char *python);
// The same, for any module.
struct error *helper_start_module(struct helper *child, const char *python, const char *module,
				 const char *setting);
// Signals it and all that it started. Its debugger must be destroyed before helper_reap().
void helper_kill(const struct helper *child);
// Returns its wait status.
int helper_reap(struct helper *child);

struct pollfd helper_pollfd(const struct helper *child);
// Answers "starting", and makes "fatal" an error. Every other message needs a helper_reply().
struct error *helper_dispatch(struct helper *child);
bool helper_is_listening(const struct helper *child);
// Consumes `request`.
void helper_reply(struct helper *child, json_t *request);
