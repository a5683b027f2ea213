// One run, as the files of this folder share it. What belongs to one process is in tracee.h.
#pragma once

#include "examine/dynamo.h"
#include "process/console.h"
#include "process/descendants.h"
#include "session/pauses.h"
#include "session/tracee.h"

struct session {
	const struct session_options *options;
	enum session_state state;
	struct tracee observed;	  // the script
	struct tracee uncompiled; // the script again, for --check-dynamo
	struct tracee *current;
	struct descendants descendants;
	struct console console;
	struct pauses pauses;

	struct capture *capture; // NULL until the debugger has attached
	struct graphs graphs;
	struct dynamo_check *dynamo; // NULL without --check-dynamo
	bool keeps_earlier;	     // a rank's folder is noted as holding an earlier capture
	int64_t saved_ms;

	int64_t deadline_ms; // for attaching, or for stopping
	int64_t timeout_ms;  // when --timeout runs out; or 0
	int64_t linger_ms;   // the script has gone, and what it left running has until then; or 0
	bool interrupted;
	struct error *trouble;
	const struct report *report;
};

static inline bool session_is_second_run(const struct session *session)
{
	return session->current == &session->uncompiled;
}

static inline bool session_is_finding_line(const struct session *session)
{
	return session->observed.crash_site.search.pid != 0;
}

// "while compiling", to end a sentence. The caller frees it.
char *session_activity_in_words(const struct session_status *status);
// Keeps the first trouble of a run. Consumes `error`, which may be NULL.
void session_note_trouble(struct session *session, struct error *error);
// The debugger has attached, so the capture is made and the script may begin.
struct error *session_begin(struct session *session, const struct tracee *tracee);
void session_look_at_descendants(struct session *session, bool now);
// The current tracee has gone. A second run, or the search for a crash's line, may follow;
// otherwise this calls the next.
void session_end(struct session *session);
void session_finish(struct session *session);

// Ends the run, and sends the script `signal` unless that is 0. Consumes `why`, which may be NULL.
void session_stop(struct session *session, struct error *why, int signal);
void session_watch_clock(struct session *session);
