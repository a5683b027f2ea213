// Saves what kernels and ops began with: a launch's arguments, so that it can be run again in the
// debugger, and a call's inputs. What cannot be read is left out.
#pragma once

#include "capture/capture.h"
#include "protocol/message.h"

#include <sys/types.h>

void save_launch(struct capture *capture, pid_t pid, struct call_key call,
		 const struct launch_message *message, int64_t first_tensor,
		 enum importance importance);
// The same for a kernel that is still running. Returns whether the capture now has its arguments.
bool save_running(struct capture *capture, pid_t pid, const struct running_message *message);
void save_input(struct capture *capture, pid_t pid, struct call_key call,
		const struct input_message *message, enum importance importance);
void save_storage(struct capture *capture, pid_t pid, const struct storage_message *message);
