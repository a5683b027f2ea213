// What cuts a run short: an interrupt, or --timeout.
#include "session/state.h"

#include "util/clock.h"
#include "verdict/kernel_faults.h"

#include <signal.h>

enum {
	GRACE_MS = 3000,
	WRITING_MS = 50, // for Python to finish the stacks that it has begun
};

static bool is_listening(const struct tracee *child)
{
	return child->graphs.capture && link_is_open(&child->channel.link);
}

// Each agent stands down.
static void hang_up(struct session *session)
{
	channel_close(&session->script->channel);
	foreach_child (child, session)
		channel_close(&child->channel);
}

void session_stop(struct session *session, int signal)
{
	struct tracee *script = session->script;
	session->interrupted = true;
	session->state = SESSION_STOPPING;
	session->paused = NULL;
	session->deadline_ms = clock_ms() + GRACE_MS;
	session_hold(session, false);
	foreach_child (child, session)
		if (is_listening(child))
			stacks_ask(&child->stacks);
	// At a SIGINT the debugger stops first, and the stack is asked for then.
	if (signal && (signal != SIGINT || !script->debugger)) {
		stacks_ask(&script->stacks);
		session->signal_due = signal;
	} else if (signal) {
		session_signal(session, signal);
	}
	if (!session->signal_due)
		hang_up(session);
}

static char *where_in_words(const struct tracee *tracee)
{
	auto_message struct message message = { 0 };
	const struct running_message *running = &message.running;
	const struct graph_phase *phase = tracee_read_running(tracee, &message)
						  ? graphs_find(&tracee->graphs, running->call)
						  : NULL;
	struct session_status now = tracee_status(tracee);
	if (phase)
		now = (struct session_status){
			.activity = ACTIVITY_REAL_PASS,
			.graph = running->call.graph,
			.call = running->call.number,
			.kernel = phase_kernel(phase, running->launch),
		};
	return session_activity_in_words(&now);
}

static void say_where(struct tracee *tracee, const char *what)
{
	auto_free char *where = where_in_words(tracee);
	tracee_note_trouble(tracee, error_format("%s %s", what, where));
}

static void cut_short(struct session *session, const char *what, int signal)
{
	say_where(session->script, what);
	foreach_child (child, session)
		if (is_listening(child))
			say_where(child, what);
	session_stop(session, signal);
}

void session_interrupt(struct session *session, int signal)
{
	if (session->state == SESSION_ENDED)
		return;
	if (session->winding_up)
		session_finish(session);
	else if (session->linger_ms)
		session->linger_ms = 1;
	else if (session->state == SESSION_STOPPING)
		session->deadline_ms = 1;
	else
		cut_short(session, "interrupted", signal);
}

// Whether it is still in the kernel that it was in when the time ran out.
static bool is_stuck(struct tracee *tracee)
{
	auto_message struct message message = { 0 };
	int64_t since = tracee_read_running(tracee, &message) ? message.running.since_ms : -1;
	if (!tracee->overdue_since_ms)
		tracee->overdue_since_ms = since;
	return since >= 0 && since == tracee->overdue_since_ms;
}

// A kernel that is running when the time is up gets the time that it needs to count as hung.
static void time_out(struct session *session)
{
	bool too_early = false;
	foreach_tracee (tracee, session)
		too_early |=
			is_stuck(tracee) && clock_ms() - tracee->overdue_since_ms < KERNEL_HUNG_MS;
	if (too_early)
		return;
	session->timeout_ms = 0;
	foreach_tracee (tracee, session)
		if (is_stuck(tracee)) {
			session->hung = tracee->hung = true;
			debugger_sample(tracee->debugger);
		}
	auto_free char *what = xasprintf("timed out after %g s", session->options->timeout);
	if (!session->hung)
		cut_short(session, what, SIGTERM);
}

static bool all_hangs_are_sampled(const struct session *session)
{
	foreach_tracee (tracee, session)
		if (tracee->hung && !tracee->crash && !tracee->gone)
			return false;
	return true;
}

static bool all_have_answered(const struct session *session)
{
	foreach_child (child, session)
		if (is_listening(child) && !stacks_answered(&child->stacks))
			return false;
	return stacks_answered(&session->script->stacks);
}

void session_watch_clock(struct session *session)
{
	bool overdue = clock_ms() > session->deadline_ms - GRACE_MS / 2;
	if (session->signal_due &&
	    ((session->stacks_ms && clock_ms() > session->stacks_ms) || overdue)) {
		session_signal(session, session->signal_due);
		session->signal_due = 0;
		hang_up(session);
	}
	if (session->signal_due && !session->stacks_ms && all_have_answered(session))
		session->stacks_ms = clock_ms() + WRITING_MS;
	if (session->state == SESSION_STOPPING)
		return;
	if (session->timeout_ms && clock_ms() > session->timeout_ms)
		time_out(session);
	else if (session->hung && all_hangs_are_sampled(session))
		session_stop(session, SIGKILL);
}
