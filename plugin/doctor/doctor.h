// `diverge doctor`: checks what a run needs, and says how to mend what is missing.
#pragma once

#include "process/options.h"

enum health {
	HEALTH_OK,
	HEALTH_NOTE, // something is missing, and diverge works without it
	HEALTH_FAILED,
};

struct doctor {
	const struct session_options *options; // for the interpreter and the debugger
	struct arena *arena;
	const struct facts *facts; // in the arena; NULL without an interpreter
	bool failed;
	bool interrupted;
};

// Prints each check as it ends. False if any failed.
bool doctor_run(const struct session_options *options);

// For the checks.
void doctor_say(struct doctor *doctor, enum health health, const char *subject, const char *format,
		...) PRINTF_LIKE(4, 5);
void doctor_check_python(struct doctor *doctor);
void doctor_check_debugger(struct doctor *doctor);
// Returns the backend for Triton kernels, "cuda" or "interpreter"; or NULL.
const char *doctor_check_gpu(struct doctor *doctor);
void doctor_try_backend(struct doctor *doctor, const char *backend);
