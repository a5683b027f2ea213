// Saves what kernels and ops began with: a launch's arguments, so that it can be run again in the
// debugger, and a call's inputs.
#pragma once

#include "capture/capture.h"

#include <sys/types.h>

// Takes a "launch" message. `place` names the call. False if it cannot be read, or has no room.
bool launch_save(struct capture *capture, pid_t pid, const json_t *place, const json_t *message,
		 enum importance importance);
// The same, for an "input" message.
void input_save(struct capture *capture, pid_t pid, const json_t *place, const json_t *message,
		enum importance importance);
// The same, for a "storage" message.
void storage_save(struct capture *capture, pid_t pid, const json_t *message);
