// One run of a script under the debugger: a state machine that never waits.
//
// A front end polls the session's descriptors with its own, and calls session_dispatch() whenever
// poll() returns, for whatever reason.
#pragma once

#include "session/options.h"

#include <poll.h>

enum {
	SESSION_FDS = 2,
};

enum session_state {
	SESSION_STARTING, // the agent has not spoken, or the debugger is attaching
	SESSION_RUNNING,
	SESSION_PAUSED,	  // in the examining pass, before a kernel
	SESSION_STOPPING, // interrupted; the script has a moment to exit by itself
	SESSION_ENDED,
};

enum session_activity {
	ACTIVITY_SCRIPT,
	ACTIVITY_COMPILING,
	ACTIVITY_REAL_PASS,
	ACTIVITY_EXAMINING,
	ACTIVITY_SECOND_RUN, // for --check-dynamo
};

struct session_status {
	enum session_state state;
	enum session_activity activity;
	// The rest is for the two passes.
	int64_t graph;
	int64_t call;
	bool backward;
	int64_t launch; // -1 between launches
	size_t n_launches;
	const char *kernel; // NULL between launches; borrowed until the next dispatch
};

struct session;

// Starts the debugger and the script. `options` is borrowed.
struct error *session_create(const struct session_options *options, struct session **ret);
// Kills whatever still runs.
void session_destroy(struct session *session);

// Fills in SESSION_FDS entries, and returns the longest that poll() may wait, in milliseconds.
int session_pollfds(const struct session *session, struct pollfd *fds);
void session_dispatch(struct session *session);
struct session_status session_status(const struct session *session);

// Pauses before the next kernel of an examining pass.
void session_pause(struct session *session);
// Runs one kernel, if paused, and pauses again.
void session_step(struct session *session);
void session_resume(struct session *session);
// Ends the run, keeping what was captured. `signal` goes to the script first, unless it is 0.
void session_interrupt(struct session *session, int signal);

// Once the session has ended. Both are borrowed, and either may be NULL: the report if the run
// never began, and the trouble if there was none.
const json_t *session_report(const struct session *session);
const char *session_trouble(const struct session *session);
