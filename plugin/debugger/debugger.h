// What a session asks of gdb or cuda-gdb: attach, break at addresses, continue.
//
// The debugger reads no symbols and no .gdbinit, and never calls into the process. Every signal
// passes on to the script.
#pragma once

#include "util/error.h"

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct debugger_listener {
	void *context;
	// The process is running again, with a breakpoint on the marker.
	struct error *(*attached)(void *context);
	// The process is at a breakpoint, and continues when this returns.
	struct error *(*stopped)(void *context, uint64_t address);
	// The process is stopped at a signal, which it gets when this returns. Returns whether to
	// call the next one first. It may be NULL.
	bool (*signalled)(void *context, int signal);
	// The process is stopped, and one of its threads has these two registers.
	void (*sampled)(void *context, uint64_t pc, uint64_t sp);
};

struct debugger;

// `name` may be NULL, for cuda-gdb if there is one and gdb otherwise.
struct error *debugger_create(const char *name, const struct debugger_listener *listener,
			      struct debugger **ret);
void debugger_destroy(struct debugger *debugger);
const char *debugger_path(const struct debugger *debugger);
// "gdb" or "cuda-gdb"; NULL until it has answered.
const char *debugger_kind(const struct debugger *debugger);

void debugger_attach(struct debugger *debugger, pid_t pid, uint64_t marker);
// Takes every breakpoint out, so that the process can run on alone. Destroy the debugger next.
void debugger_detach(struct debugger *debugger);
bool debugger_is_alive(const struct debugger *debugger);
// Whether it has seen the process end. `*ret` is then its wait status.
bool debugger_saw_end(const struct debugger *debugger, int *ret);
// Only while the process is stopped.
void debugger_break_at(struct debugger *debugger, uint64_t address);
// Removes every breakpoint but the marker's.
void debugger_clear(struct debugger *debugger);
// Stops the attached process wherever it is, or lets it go on.
void debugger_hold(struct debugger *debugger, bool held);
// Stops the process for as long as it takes to call `sampled`.
void debugger_sample(struct debugger *debugger);
// As for a session.
bool debugger_ask(struct debugger *debugger, const char *command);
char *debugger_take_answer(struct debugger *debugger);

struct pollfd debugger_pollfd(const struct debugger *debugger);
// Fails if the debugger dies while the process lives.
struct error *debugger_dispatch(struct debugger *debugger);
