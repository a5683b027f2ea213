// The inside of a session, shared by session.c (its life), events.c (the agent's messages),
// stopping.c and ending.c.
#pragma once

#include "process/console.h"
#include "process/descendants.h"
#include "examine/dynamo.h"
#include "examine/examination.h"
#include "session/pauses.h"
#include "crash/site.h"
#include "session/session.h"
#include "process/stacks.h"
#include "util/link.h"

struct session {
	const struct session_options *options;
	enum session_state state;
	pid_t child;  // the script's keeper; 0 once it has been reaped
	pid_t traced; // the interpreter
	uint64_t marker;
	uint64_t stop;
	struct debugger *debugger;
	struct link agent;
	struct buffer received;
	json_t *hello;

	struct capture *capture; // NULL until the debugger has attached
	struct graphs graphs;
	struct descendants descendants;
	int64_t linger_ms;  // the script has gone, and what it left running has until then; or 0
	bool keeps_earlier; // a rank's folder is noted as holding an earlier capture
	struct real_pass real_pass;
	struct examination *examination;
	const struct phase *phase; // of the latest pass
	struct session_status position;
	struct dynamo_check *dynamo; // NULL without --check-dynamo
	bool second_run;	     // the script is running again, with compilation off
	int status;		     // how its first run ended
	bool compiling;
	struct pauses pauses;
	json_t *held_request; // while paused; may be NULL
	struct console console;

	struct stacks stacks;
	struct site site;
	json_t *exception; // that ended the script
	char *crash;	   // what happened in the scene's kernel, once that is known
	bool hung;
	bool interrupted;
	int signal_due;		  // for the script, once it has said where it is
	int64_t stacks_ms;	  // when it will have
	int64_t timeout_ms;	  // when --timeout runs out; or 0
	int64_t overdue_since_ms; // when the kernel that was running then began; or 0

	int64_t deadline_ms; // for attaching, or for stopping
	int64_t saved_ms;
	struct error *trouble;
	json_t *report;
};

// "while compiling", to end a sentence. The caller frees it.
char *session_activity_in_words(const struct session_status *status);
// Keeps the first trouble of a run. Consumes `error`, which may be NULL.
void session_note_trouble(struct session *session, struct error *error);
// Consumes `request`. NULL lets the agent continue.
void session_reply(struct session *session, json_t *request);
// Handles one line from the agent. `context` is the session.
struct error *session_handle_event(void *context, const char *line, size_t length);
void session_look_at_descendants(struct session *session, bool now);
// Kills the script and the debugger. Returns the script's wait status.
int session_kill(struct session *session);
// The script has gone. A second run or an autopsy may follow; otherwise this calls the next.
void session_end(struct session *session, int status);
void session_finish(struct session *session);

// As for a debugger's listener. `context` is the session.
bool session_on_signalled(void *context, int signal);
void session_on_sampled(void *context, uint64_t pc, uint64_t sp);
void session_watch_clock(struct session *session);
