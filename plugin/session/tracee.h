// One traced process of a run: its agent, its debugger, and what it is in the middle of.
#pragma once

#include "crash/site.h"
#include "examine/examination.h"
#include "examine/python_call.h"
#include "process/stacks.h"
#include "session/pauses.h"

struct tracee {
	struct session *session; // the run that it belongs to
	struct tracee *next;	 // the script is first, and its children follow
	enum agent_task task;
	bool is_child;
	int64_t number; // of its process, once it has a capture
	pid_t pid;	// the interpreter, once it has said hello; a child's is known before
	int status;	// how it ended; or -1 if it did not
	bool gone;	// it has ended, or has been let go
	bool recorded;	// and its capture is complete
	struct channel channel;
	struct debugger *debugger; // NULL if it runs without one, or is gone
	int64_t attach_ms;	   // when the debugger must have attached; or 0
	struct joining_message joining;
	struct arena *joining_arena;
	struct hello_message hello;
	struct arena *hello_arena;
	struct stacks stacks;

	struct graphs graphs;	     // its `capture` is NULL until the debugger has attached
	struct error *trouble;	     // the script's is that of the run
	const struct report *report; // as it was at `revision`; or NULL
	struct process summary;	     // of that report
	int64_t revision;
	int64_t saved_ms;

	bool compiling;
	bool comparing; // its `python_call` has ordered a run
	bool paused;
	int64_t calling; // outermost calls that a child is in
	struct real_pass real_pass;
	struct examination *examination;
	struct python_call *python_call; // the latest; or NULL
	const struct graph_phase *phase; // of the latest pass
	struct session_status position;
	struct pause pause;

	char *no_cuda; // the exception that ended it, if that was for want of CUDA
	struct crash_site crash_site;
	char *crash; // what happened in that site's kernel, once that is known
	bool hung;
	int latest_signal;
	int64_t overdue_since_ms; // when the kernel that outran --timeout began; or 0
	struct error *failure;	  // of a child, which may only mean that it is ending
	int64_t doubted_ms;	  // since when it has failed, or seemed to be ending; or 0
};

void tracee_init(struct tracee *tracee, struct session *session, enum agent_task task);
void tracee_deinit(struct tracee *tracee);

// Starts a debugger for it, which attaches once the agent has said hello.
struct error *tracee_start_debugger(struct tracee *tracee);
// Handles what the agent and the debugger have said.
struct error *tracee_dispatch(struct tracee *tracee);
// It has ended, or is being killed: ends its debugger, and hangs up.
void tracee_drop(struct tracee *tracee);
// The same for one that is to run on alone.
void tracee_let_go(struct tracee *tracee);
// Freezes it wherever it is, or lets it go on.
void tracee_hold(struct tracee *tracee, bool held);
// Keeps its first trouble. Consumes `error`, which may be NULL.
void tracee_note_trouble(struct tracee *tracee, struct error *error);

// Where its records go. The second run of the script adds to those of the first.
struct graphs *tracee_graphs(struct tracee *tracee);
// "the script" or "process 2". The caller frees it.
char *tracee_name(const struct tracee *tracee);
struct session_status tracee_status(const struct tracee *tracee);
// What the agent says of the C++ kernel that is running. False if none is.
bool tracee_read_running(const struct tracee *tracee, struct message *ret);
// The launch that the real pass is in.
struct launch_site tracee_launch(const struct tracee *tracee);

static inline bool tracee_is_finding_line(const struct tracee *tracee)
{
	return tracee->crash_site.search.pid != 0;
}

// Handles one of the agent's messages. `context` is the tracee.
struct error *tracee_handle_message(void *context, const struct message *message);
