// One traced process of a run: its agent, its debugger, and what it is in the middle of.
#pragma once

#include "crash/site.h"
#include "examine/examination.h"
#include "examine/python_call.h"
#include "process/stacks.h"
#include "session/session.h"

struct tracee {
	struct session *session; // the run that it belongs to
	enum agent_task task;
	pid_t keeper; // 0 until it is started, and once it has been reaped
	pid_t pid;    // the interpreter, once it has said hello
	int status;   // how it ended
	struct channel channel;
	struct debugger *debugger; // NULL if it runs without one, or has ended
	struct hello_message hello;
	struct arena *hello_arena;
	struct stacks stacks;

	bool compiling;
	struct real_pass real_pass;
	struct examination *examination;
	struct python_call *python_call; // the latest; or NULL
	bool comparing;			 // it has ordered a run
	const struct graph_phase *phase; // of the latest pass
	struct session_status position;

	char *no_cuda; // the exception that ended it, if that was for want of CUDA
	struct crash_site crash_site;
	char *crash; // what happened in that site's kernel, once that is known
	bool hung;
	int latest_signal;
	int signal_due;		  // for it, once it has said where it is
	int64_t stacks_ms;	  // when it will have
	int64_t overdue_since_ms; // when the kernel that outran --timeout began; or 0
};

void tracee_init(struct tracee *tracee, struct session *session, enum agent_task task);
// Kills it, if it still runs.
void tracee_deinit(struct tracee *tracee);

// Starts the script, after a debugger if it is to be observed. `streams` is as for script_start().
struct error *tracee_start(struct tracee *tracee, int streams);
// Handles what the agent and the debugger have said.
struct error *tracee_dispatch(struct tracee *tracee);
// Whether it has just exited by itself. Its `status` is then known.
bool tracee_reap(struct tracee *tracee);
// Sends it a signal through its keeper, if it has not been reaped.
void tracee_signal(const struct tracee *tracee, int signal);
// Kills it and its debugger, and notes its `status`.
void tracee_kill(struct tracee *tracee);
// Freezes it wherever it is, or lets it go on.
void tracee_hold(struct tracee *tracee, bool held);

// What the agent says of the C++ kernel that is running. False if none is.
bool tracee_read_running(const struct tracee *tracee, struct message *ret);
// The launch that the real pass is in.
struct launch_site tracee_launch(const struct tracee *tracee);

// Handles one of the agent's messages. `context` is the tracee.
struct error *tracee_handle_message(void *context, const struct message *message);
