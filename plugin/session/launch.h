// Saves the arguments of one kernel's launch, so that it can be run again in the debugger.
#pragma once

#include "capture/capture.h"

#include <sys/types.h>

// Takes a "launch" message. `place` names the call. A launch that cannot be read is left out.
void launch_save(struct capture *capture, pid_t pid, const json_t *place, const json_t *message,
		 enum importance importance);
