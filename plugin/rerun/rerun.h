// Runs a saved launch again in a process of its own, and stops in the debugger at the iteration
// that gives one element; for a Triton kernel, in the block that does. Like a session, it never
// waits.
//
// It builds and runs code from the capture.
#pragma once

#include "rerun/device.h"
#include "rerun/orders.h"
#include "rerun/stepper.h"

enum {
	RERUN_FDS = 2,
};

enum rerun_state {
	RERUN_STARTING,
	RERUN_BUILDING,
	RERUN_SEEKING,
	RERUN_INSIDE, // it has reached the element, and is stopped or stepping
	RERUN_ENDED,
};

// Borrowed until the next dispatch.
struct rerun_status {
	enum rerun_state state;
	const char *ending; // why it has ended
	const struct listing *listing;
	// The rest is for RERUN_INSIDE.
	bool stored;  // it stopped at a store; otherwise where the value is computed or read
	int64_t lane; // of the element in that line's vectors, or -1
	double value; // that the debug build gives it
	// For a Triton kernel; otherwise NULL.
	const struct numbers *block;
	const struct device *device;
};

struct rerun;

// The interpreter that made a capture, unless the user has `named` another or it is not here.
const char *rerun_python(const struct report *report, const char *named);
// `python` and `debugger` may be NULL. It holds the target's report.
struct error *rerun_create(const struct rerun_target *target, const char *python,
			   const char *debugger, struct rerun **ret);
void rerun_destroy(struct rerun *rerun);

// As for a session.
int rerun_pollfds(const struct rerun *rerun, struct pollfd *fds);
void rerun_dispatch(struct rerun *rerun);
struct rerun_status rerun_status(const struct rerun *rerun);
void rerun_interrupt(struct rerun *rerun);
// Whether any process is left. A Triton kernel's findings stay after its processes have gone.
bool rerun_is_running(const struct rerun *rerun);

// These are for RERUN_INSIDE, and are those of the stepper.
struct stepper_view rerun_view(struct rerun *rerun);
void rerun_next_line(struct rerun *rerun);
void rerun_continue(struct rerun *rerun);
void rerun_command(struct rerun *rerun, const char *command);
