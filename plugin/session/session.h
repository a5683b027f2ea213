// One run of a script and its child processes, each under a debugger: a state machine that never
// waits.
//
// A front end waits in session_poll(), and calls session_dispatch() whenever that returns, for
// whatever reason.
#pragma once

#include "process/options.h"
#include "util/buffer.h"
#include "util/text.h"

#include <poll.h>

enum session_state {
	SESSION_STARTING, // the agent has not spoken, or the debugger is attaching
	SESSION_RUNNING,
	SESSION_PAUSED,	  // in the examining pass, before a kernel or after the last
	SESSION_STOPPING, // interrupted; the script has a moment to exit by itself
	SESSION_ENDED,
};

enum session_activity {
	ACTIVITY_SCRIPT,
	ACTIVITY_COMPILING,
	ACTIVITY_REAL_PASS,
	ACTIVITY_EXAMINING,
	ACTIVITY_SECOND_RUN,   // for --check-dynamo
	ACTIVITY_FINDING_LINE, // of a crash
};

// It is about the process that is paused; or else one that is in compiled code; or else the script.
struct session_status {
	enum session_state state;
	int64_t process;
	int64_t rank; // of a child; or -1
	enum session_activity activity;
	bool comparing; // a call with the user's own Python
	// The rest is for the two passes.
	int64_t graph;
	int64_t call;
	bool backward;
	int64_t launch; // -1 between launches
	size_t n_launches;
	const char *kernel; // NULL between launches; borrowed until the next dispatch
	const char *reason; // why it is paused, if not just because it was asked to; borrowed too
};

struct session;

// Starts the debugger and the script. `options` is borrowed.
struct error *session_create(const struct session_options *options, struct session **ret);
// Kills whatever still runs.
void session_destroy(struct session *session);

// Polls the caller's descriptors with the session's, for at most `most_ms` unless that is -1.
// `session` may be NULL.
void session_poll(const struct session *session, struct pollfd *fds, size_t count, int most_ms);
void session_dispatch(struct session *session);
struct session_status session_status(const struct session *session);
// "examining graph 0, call 1: kernel 2 of 3 convolution". The caller frees it.
char *session_status_in_words(const struct session_status *status);

enum session_goal {
	GOAL_END,
	GOAL_KERNEL,	 // the next kernel of an examining pass, or the end of that pass
	GOAL_DIVERGENCE, // the same, once a tensor has been out of tolerance or under suspicion
	GOAL_CALL,	 // the end of an examining pass, when its findings are known
};

// Says where to pause next, and goes on if the session is paused. Each process pauses by itself, so
// another may be waiting for its turn, and then the session stays paused.
void session_run_to(struct session *session, enum session_goal goal);
// Replaces the breakpoints with copies of these: see pauses.h.
void session_set_breakpoints(struct session *session, const struct lines *breakpoints);
// Freezes each observed process wherever it is, or lets it go on.
void session_hold(struct session *session, bool held);
// Passes a command to the debugger of the process that the status is about. False if there is none,
// or it is still at the last.
bool session_ask_debugger(struct session *session, const char *command);
// Its answer, which the caller frees; NULL until it has come.
char *session_take_answer(struct session *session);
// Ends the run, keeping what was captured. `signal` goes to the script first, unless it is 0.
void session_interrupt(struct session *session, int signal);

// With `own_terminal`: appends what the script has printed since the last call; and types at it.
void session_take_output(struct session *session, struct buffer *ret);
void session_send_input(struct session *session, const char *text);

// One process's report so far, which the caller releases; NULL if the run has not begun. It can
// change only when the revision does. `process` may be PROCESS_GRAVEST.
const struct report *session_snapshot(struct session *session, int64_t process);
int64_t session_revision(const struct session *session);

// Once the session has ended. Both are borrowed, and either may be NULL: the gravest process's
// report if the run never began, and the script's trouble if there was none.
const struct report *session_report(const struct session *session);
const char *session_trouble(const struct session *session);
