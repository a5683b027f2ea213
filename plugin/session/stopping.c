// What cuts a run short: an interrupt, or --timeout.
#include "session/state.h"

#include "util/clock.h"
#include "verdict/kernel_faults.h"

#include <signal.h>

enum {
	GRACE_MS = 3000,
	WRITING_MS = 50, // for Python to finish the stacks that it has begun
};

void session_stop(struct session *session, struct error *why, int signal)
{
	struct tracee *tracee = session->current;
	session_note_trouble(session, why);
	session->interrupted = true;
	session->state = SESSION_STOPPING;
	session->deadline_ms = clock_ms() + GRACE_MS;
	tracee_hold(tracee, false);
	// At a SIGINT the debugger stops first, and the stack is asked for then.
	if (signal && (signal != SIGINT || !tracee->debugger)) {
		stacks_ask(&tracee->stacks);
		tracee->signal_due = signal;
	} else if (signal) {
		tracee_signal(tracee, signal);
	}
	if (!tracee->signal_due)
		channel_close(&tracee->channel);
}

static char *where_in_words(const struct session *session)
{
	auto_message struct message message = { 0 };
	const struct running_message *running = &message.running;
	const struct graph_phase *phase = tracee_read_running(session->current, &message)
						  ? graphs_find(&session->graphs, running->call)
						  : NULL;
	struct session_status now = session_status(session);
	if (phase)
		now = (struct session_status){
			.activity = ACTIVITY_REAL_PASS,
			.graph = running->call.graph,
			.call = running->call.number,
			.kernel = phase_kernel(phase, running->launch),
		};
	return session_activity_in_words(&now);
}

void session_interrupt(struct session *session, int signal)
{
	if (session->state == SESSION_ENDED)
		return;
	if (session_is_finding_line(session)) {
		session_finish(session);
	} else if (session->linger_ms) {
		session->linger_ms = 1;
	} else if (session->state == SESSION_STOPPING) {
		session->deadline_ms = 1;
	} else {
		auto_free char *where = where_in_words(session);
		session_stop(session, error_format("interrupted %s", where), signal);
	}
}

// A kernel that is running when the time is up gets the time that it needs to count as hung.
static void time_out(struct session *session)
{
	struct tracee *tracee = session->current;
	auto_message struct message message = { 0 };
	bool running = tracee->debugger && tracee_read_running(tracee, &message);
	int64_t since = running ? message.running.since_ms : 0;
	if (!tracee->overdue_since_ms)
		tracee->overdue_since_ms = since;
	bool same = running && since == tracee->overdue_since_ms;
	if (same && clock_ms() - since < KERNEL_HUNG_MS)
		return;
	session->timeout_ms = 0;
	tracee->hung = same;
	if (same) {
		debugger_sample(tracee->debugger);
		return;
	}
	auto_free char *where = where_in_words(session);
	session_stop(session,
		     error_format("timed out after %g s %s", session->options->timeout, where),
		     SIGTERM);
}

void session_watch_clock(struct session *session)
{
	struct tracee *tracee = session->current;
	bool overdue = clock_ms() > session->deadline_ms - GRACE_MS / 2;
	if (tracee->signal_due &&
	    ((tracee->stacks_ms && clock_ms() > tracee->stacks_ms) || overdue)) {
		tracee_signal(tracee, tracee->signal_due);
		tracee->signal_due = 0;
		channel_close(&tracee->channel);
	}
	if (tracee->signal_due && !tracee->stacks_ms && stacks_answered(&tracee->stacks))
		tracee->stacks_ms = clock_ms() + WRITING_MS;
	if (session->timeout_ms && clock_ms() > session->timeout_ms &&
	    session->state != SESSION_STOPPING)
		time_out(session);
}
