// Decides where an examining pass pauses. It can before each kernel, and once it is over.
//
// A breakpoint on a kernel's name, whole or as the report shortens it, pauses before that kernel.
// One on an op's name, a module's path, LINE or FILE:LINE pauses after the kernel that shows such a
// result.
#pragma once

#include "session/session.h"

struct pauses {
	enum session_goal goal;
	struct lines breakpoints;
};

// How far one process has got.
struct pause {
	size_t looked_at; // tensors of this pass
	char *reason;	  // for the latest pause, or NULL
};

// `tensors` are those of the pass so far. `kernel` may be NULL.
bool pauses_before_kernel(const struct pauses *pauses, struct pause *pause,
			  struct tensor_records tensors, const char *kernel);
bool pauses_after_pass(const struct pauses *pauses, struct pause *pause,
		       struct tensor_records tensors);

bool breakpoint_names_kernel(const char *name, const char *kernel);
bool breakpoint_names_result(const char *name, const struct place *place);
