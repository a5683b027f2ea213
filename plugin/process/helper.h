// An interpreter that runs one of the agent's helper modules in place of a script.
#pragma once

#include "process/script.h"
#include "protocol/channel.h"

#include <sys/types.h>

// A zeroed one has not been started.
struct helper {
	pid_t pid;
	pid_t traced;	 // the interpreter, once it has said hello
	uint64_t marker; // the address that it gave then
	struct channel channel;
	channel_handler *on_message;
	void *context;
};

// Set `on_message` and `context` first. `setting` is as for script_start_helper().
struct error *helper_start(struct helper *helper, struct interpreter interpreter,
			   const char *module, const char *setting);
// Signals it and all that it started. Its debugger must be destroyed before helper_reap().
void helper_kill(const struct helper *helper);
// Returns its wait status.
int helper_reap(struct helper *helper);

struct pollfd helper_pollfd(const struct helper *helper);
// Answers the handshake, and makes "fatal" an error. Every other message needs a channel_reply().
struct error *helper_dispatch(struct helper *helper);
bool helper_is_listening(const struct helper *helper);
