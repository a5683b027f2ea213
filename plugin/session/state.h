// The inside of a session, shared by session.c (its life) and events.c (the agent's messages).
#pragma once

#include "session/dynamo.h"
#include "session/examination.h"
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
	struct session_status position;
	struct dynamo_check *dynamo; // NULL without --check-dynamo
	bool second_run;	     // the script is running again, with compilation off
	int first_status;	     // how its first run ended
	bool compiling;
	bool pausing;

	int64_t deadline_ms; // for attaching, or for stopping
	int64_t saved_ms;
	struct error *trouble;
	json_t *report;
};

// Keeps the first trouble of a run. Consumes `error`, which may be NULL.
void session_note_trouble(struct session *session, struct error *error);
// Consumes `request`. NULL lets the agent continue.
void session_reply(struct session *session, json_t *request);
// Handles one line from the agent.
struct error *session_handle_event(struct session *session, const char *line, size_t length);
