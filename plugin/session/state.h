// The inside of a session, shared by session.c (its life) and events.c (the agent's messages).
#pragma once

#include "session/console.h"
#include "session/dynamo.h"
#include "session/examination.h"
#include "session/pauses.h"
#include "session/session.h"
#include "util/link.h"

struct session {
	const struct session_options *options;
	enum session_state state;
	pid_t child;  // 0 once it has been reaped
	pid_t traced; // the interpreter, which is not the child if a launcher started it
	uint64_t marker;
	uint64_t stop;
	struct debugger *debugger;
	struct link agent;
	struct buffer received;
	json_t *hello;

	struct capture *capture; // NULL until the debugger has attached
	struct catalog catalog;
	struct real_pass real_pass;
	struct examination *examination;
	const struct phase *phase; // of the latest pass
	struct session_status position;
	struct dynamo_check *dynamo; // NULL without --check-dynamo
	bool second_run;	     // the script is running again, with compilation off
	int first_status;	     // how its first run ended
	bool compiling;
	struct pauses pauses;
	json_t *held_request; // while paused; may be NULL
	struct console console;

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
