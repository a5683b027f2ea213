// One run, as the files of this folder share it. What belongs to one process is in tracee.h.
#pragma once

#include "examine/dynamo.h"
#include "process/console.h"
#include "process/descendants.h"
#include "session/tracee.h"

struct session {
	const struct session_options *options;
	enum session_state state;
	struct tracee observed;	  // the script, at the head of the list of its children
	struct tracee uncompiled; // the script again, for --check-dynamo
	struct tracee *script;	  // whichever of the two is running
	pid_t keeper;		  // its keeper; 0 once that has been reaped
	int ending;		  // the pipe on which the keeper says that it has exited
	int entrance;		  // the socket that children connect to
	struct descendants descendants;
	struct console console;

	struct pauses pauses;
	struct tracee *paused; // the one whose pause the front end is shown; or NULL
	struct tracee *asked;  // whose debugger was last asked something; or NULL
	bool held;

	struct dynamo_check *dynamo; // NULL without --check-dynamo
	bool keeps_earlier;	     // a rank's folder is noted as holding an earlier capture

	int64_t deadline_ms; // for stopping; or 0
	int64_t timeout_ms;  // when --timeout runs out; or 0
	int64_t linger_ms;   // the script has gone, and what it left running has until then; or 0
	int signal_due;	     // for the script, once each process has said where it is
	int64_t stacks_ms;   // when they will have
	bool interrupted;
	bool hung;	 // a kernel hangs, and that ends the run
	bool winding_up; // only searches for the lines of crashes are left
	const struct report *report;
};

// Declares `tracee`: the script, and then each child. The second leaves the script out.
#define foreach_tracee(tracee, session)                                                            \
	for (typeof((session)->observed) *(tracee) = &(session)->observed; (tracee);               \
	     (tracee) = (tracee)->next)
#define foreach_child(child, session)                                                              \
	for (struct tracee * (child) = (session)->observed.next; (child); (child) = (child)->next)

static inline bool session_is_second_run(const struct session *session)
{
	return session->script == &session->uncompiled;
}

// The script's, which holds those of its children. NULL until its debugger has attached.
static inline struct capture *session_capture(const struct session *session)
{
	return session->observed.graphs.capture;
}

// session.c. `streams` is as for script_start().
struct error *session_start_script(struct session *session, int streams);
// Sends the script a signal through its keeper. SIGKILL is for every process of the run.
void session_signal(const struct session *session, int signal);
// Waits for the keeper, after sending it `signal`.
void session_end_keeper(struct session *session, int signal);
// Keeps the first trouble of a run. Consumes `error`, which may be NULL.
void session_note_trouble(struct session *session, struct error *error);
// Shows the next pause, if the one that was shown is over.
void session_review_pauses(struct session *session);

// children.c. Admits and serves them. An error is one that ends the run.
struct error *children_dispatch(struct session *session);
// Whether any is still connected.
bool children_linger(const struct session *session);
// The run is over: each has been killed, or is to run on alone.
void children_leave(struct session *session);

// reports.c. The debugger has attached, so the capture is made and the process may go on.
struct error *tracee_begin_capture(struct tracee *tracee);
// Its last records. A child's summary is added to the script's capture.
void tracee_finish_capture(struct tracee *tracee);
void session_note_earlier(struct session *session, bool first);

// status.c. The process that session_status() is about.
struct tracee *session_focus(const struct session *session);
// "while compiling", to end a sentence. The caller frees it.
char *session_activity_in_words(const struct session_status *status);

// ending.c. A child is gone: judges that, and records it unless its crash's line is to be found.
void child_end(struct tracee *child);
// Goes on with that search.
void tracee_find_line(struct tracee *tracee);
// The script has gone, and what it left has had its time. Searches for the lines of crashes, or a
// second run, may follow.
void session_end(struct session *session);
// Goes on with those.
void session_wind_up(struct session *session);
void session_finish(struct session *session);

// stopping.c. Ends the run, and sends the script `signal` unless that is 0.
void session_stop(struct session *session, int signal);
void session_watch_clock(struct session *session);
