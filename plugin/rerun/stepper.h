// Drives the debugger inside a kernel's debug build: from the shim's marker up to the kernel's own
// frame, then line by line. It reads the variables at each stop, and never waits.
#pragma once

#include "rerun/locals.h"

#include <poll.h>
#include <sys/types.h>

struct stepper_view {
	bool armed;   // the breakpoint is set and the process may go on
	bool stopped; // and all of the rest has been read
	bool can_step;
	size_t line;	 // in the listing, from 1; 0 if the process is outside the kernel
	bool at_element; // `line` has just run and met the element; otherwise it runs next
	const struct locals *locals;
	const char *console; // what was typed at the debugger, and its answers
	const char *note;    // a sentence about the stop, or NULL
};

struct stepper;

// `listing` is borrowed. `debugger` may be NULL.
struct error *stepper_create(const char *debugger, const struct listing *listing,
			     struct stepper **ret);
void stepper_destroy(struct stepper *stepper);
// `library` is the file name of the debug build.
void stepper_attach(struct stepper *stepper, pid_t pid, uint64_t marker, const char *library);

struct pollfd stepper_pollfd(const struct stepper *stepper);
struct error *stepper_dispatch(struct stepper *stepper);
// Borrowed until the next dispatch.
struct stepper_view stepper_view(const struct stepper *stepper);

// These do nothing unless the process is stopped.
void stepper_next_line(struct stepper *stepper);
void stepper_continue(struct stepper *stepper);
void stepper_command(struct stepper *stepper, const char *command);
