// What cuts a run short: a fault, an interrupt, or --timeout.
#include "session/state.h"

#include "util/clock.h"
#include "util/keeper.h"

#include <signal.h>

enum {
	GRACE_MS = 3000,
	WRITING_MS = 50, // for Python to finish the stacks that it has begun
	// A kernel has hung if it has run this long when the time is up.
	HUNG_MS = 10000,
};

static json_t *running_launch(const struct session *session)
{
	return site_read_running(session->traced,
				  (uint64_t)field_integer(session->hello, "running", 0));
}

bool session_on_signalled(void *context, int signal)
{
	struct session *session = context;
	// One from the terminal is on its way to the script before we hear of it.
	if (signal == SIGINT && !(session->interrupted && stacks_answered(&session->stacks)))
		stacks_ask(&session->stacks);
	if (signal == SIGINT || session->examination)
		return false;
	// A handler such as faulthandler's raises the signal again, from elsewhere.
	auto_json json_t *launch = running_launch(session);
	if (launch)
		return !json_equal(launch, session->site.launch);
	return !session->site.library;
}

// Consumes `why`.
static void stop(struct session *session, struct error *why, int signal)
{
	session_note_trouble(session, why);
	session->interrupted = true;
	session->state = SESSION_STOPPING;
	session->deadline_ms = clock_ms() + GRACE_MS;
	session_hold(session, false);
	// At a SIGINT the debugger stops first, and the stack is asked for then.
	if (signal && (signal != SIGINT || !session->debugger)) {
		stacks_ask(&session->stacks);
		session->signal_due = signal;
	} else if (signal) {
		kill(session->child, signal);
	}
	// The agent stands down when its socket closes.
	if (!session->signal_due)
		link_deinit(&session->agent);
}

void session_on_sampled(void *context, uint64_t pc, uint64_t sp)
{
	struct session *session = context;
	site_take(&session->site, &session->graphs, session->traced, running_launch(session), pc,
		   sp);
	if (!session->hung || session->crash)
		return;
	session->crash = xasprintf("the script hung for %lld s",
				   (long long)(clock_ms() - session->overdue_since_ms) / 1000);
	stop(session, NULL, SIGKILL);
}

static char *where_in_words(const struct session *session)
{
	auto_json json_t *launch =
		session->traced && !session->second_run ? running_launch(session) : NULL;
	const struct phase *phase = graphs_find(&session->graphs, launch);
	struct session_status now = session_status(session);
	if (phase)
		now = (struct session_status){
			.activity = ACTIVITY_REAL_PASS,
			.graph = phase->graph->number,
			.call = field_integer(launch, "call", 0),
			.kernel = phase_kernel(phase, field_integer(launch, "launch", -1))
		};
	return session_activity_in_words(&now);
}

void session_interrupt(struct session *session, int signal)
{
	if (session->state == SESSION_ENDED)
		return;
	if (session->site.autopsy.pid) {
		session_finish(session);
	} else if (session->linger_ms) {
		session->linger_ms = 1;
	} else if (session->state == SESSION_STOPPING) {
		session->deadline_ms = 1;
	} else {
		auto_free char *where = where_in_words(session);
		stop(session, error_format("interrupted %s", where), signal);
	}
}

// A kernel that is running when the time is up gets the time that it needs to count as hung.
static void time_out(struct session *session)
{
	auto_json json_t *launch =
		session->debugger && session->traced ? running_launch(session) : NULL;
	int64_t since = field_integer(launch, "since_ms", 0);
	if (!session->overdue_since_ms)
		session->overdue_since_ms = since;
	bool same = launch && since == session->overdue_since_ms;
	if (same && clock_ms() - since < HUNG_MS)
		return;
	session->timeout_ms = 0;
	session->hung = same;
	if (same) {
		debugger_sample(session->debugger);
		return;
	}
	auto_free char *where = where_in_words(session);
	stop(session, error_format("timed out after %g s %s", session->options->timeout, where),
	     SIGTERM);
}

void session_watch_clock(struct session *session)
{
	bool overdue = clock_ms() > session->deadline_ms - GRACE_MS / 2;
	if (session->signal_due &&
	    ((session->stacks_ms && clock_ms() > session->stacks_ms) || overdue)) {
		kill(session->child,
		     session->signal_due == SIGKILL ? KEEPER_SIGNAL : session->signal_due);
		session->signal_due = 0;
		link_deinit(&session->agent);
	}
	if (session->signal_due && !session->stacks_ms && stacks_answered(&session->stacks))
		session->stacks_ms = clock_ms() + WRITING_MS;
	if (session->timeout_ms && clock_ms() > session->timeout_ms &&
	    session->state != SESSION_STOPPING)
		time_out(session);
}
