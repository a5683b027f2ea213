// The script's descendants that compile: each connects, gets a debugger and a capture, and ends.
//
// They are not our children, so it is the debugger that says how one ended. One that is killed in
// the middle of something first shows as a failure, of a read or of the debugger. So a failure
// counts only if the process is still there a moment later.
#include "session/state.h"

#include "examine/unchecked.h"
#include "process/entrance.h"
#include "util/clock.h"
#include "util/procfs.h"

#include <signal.h>

enum {
	DOUBT_MS = 1000,
};

// It has no capture of its own, and runs on unobserved.
static void turn_away(struct tracee *child, const char *why)
{
	tracee_let_go(child);
	child->recorded = true;
	unchecked_leave_open(&child->session->observed.graphs, NO_SITE, NOBODY,
			     "compiled code in a child process", why);
}

static void leave(struct tracee *child, bool has_ended)
{
	if (!child->graphs.capture) {
		turn_away(child, has_ended ? "it ended as it began to compile"
					   : "the run ended as it began to compile");
		return;
	}
	if (!has_ended)
		tracee_let_go(child);
	// Nothing else can end a process behind its debugger's back.
	else if (!child->debugger || !debugger_saw_end(child->debugger, &child->status))
		child->status = SIGKILL;
	tracee_drop(child);
	child_end(child);
}

// A process that replaces its program connects again, with the debugger of the old one still on it.
static void forget_earlier_program(struct session *session, pid_t pid)
{
	struct tracee *script = &session->observed;
	if (script->pid == pid && script->debugger) {
		debugger_detach(script->debugger);
		debugger_destroy(take(script->debugger));
	}
	foreach_child (child, session)
		if (child->pid == pid && !child->gone)
			leave(child, false);
}

static void admit(struct session *session, pid_t pid, int fd)
{
	forget_earlier_program(session, pid);
	struct tracee *last = &session->observed;
	while (last->next)
		last = last->next;
	struct tracee *child = last->next = xcalloc(1, sizeof(*child));
	tracee_init(child, session, TASK_OBSERVE);
	child->is_child = true;
	child->pid = pid;
	channel_init(&child->channel, fd);
	auto_error struct error *err = session->interrupted
					       ? error_format("the run was being stopped")
					       : tracee_start_debugger(child);
	if (err)
		turn_away(child, err->message);
}

// Its failure ends the run, as the script's would.
static struct error *give_up(struct tracee *child)
{
	auto_free char *name = tracee_name(child);
	struct error *err = error_format("%s: %s", name, child->failure->message);
	tracee_note_trouble(child, take(child->failure));
	return err;
}

static struct error *child_dispatch(struct tracee *child)
{
	if (!child->failure)
		child->failure = tracee_dispatch(child);
	int status;
	if (debugger_saw_end(child->debugger, &status)) {
		leave(child, true);
		return NULL;
	}
	// Breakpoints that a dead debugger has left would kill it.
	if (child->failure && child->graphs.capture && !debugger_is_alive(child->debugger))
		return give_up(child);
	bool hung_up = !link_is_open(&child->channel.link);
	bool is_exiting = (child->failure || hung_up) && procfs_is_exiting(child->pid);
	if (!child->failure && !is_exiting && (!hung_up || child->graphs.capture))
		child->doubted_ms = 0;
	else if (!child->doubted_ms)
		child->doubted_ms = clock_ms();
	if (!child->doubted_ms || clock_ms() - child->doubted_ms < DOUBT_MS)
		return NULL;
	const struct error *why = child->failure ? child->failure : child->trouble;
	if (is_exiting)
		leave(child, true);
	else if (!child->graphs.capture)
		turn_away(child, why ? why->message : "its agent hung up");
	else if (child->failure)
		return give_up(child);
	return NULL;
}

struct error *children_dispatch(struct session *session)
{
	pid_t pid;
	int fd;
	while (entrance_admit(session->entrance, session->keeper, &pid, &fd))
		if (session_capture(session))
			admit(session, pid, fd);
		else
			close(fd);
	foreach_child (child, session) {
		if (tracee_is_finding_line(child))
			tracee_find_line(child);
		else if (!child->gone)
			TRY(child_dispatch(child));
		if (child->graphs.capture)
			TRY(capture_take_error(child->graphs.capture));
	}
	return NULL;
}

bool children_linger(const struct session *session)
{
	foreach_child (child, session)
		if (!child->gone && (link_is_open(&child->channel.link) || child->doubted_ms))
			return true;
	return false;
}

void children_leave(struct session *session)
{
	close_pointer(&session->entrance);
	session->entrance = -1;
	foreach_child (child, session) {
		if (child->gone)
			continue;
		bool has_ended = !child->debugger || procfs_is_exiting(child->pid);
		if (!has_ended && child->graphs.capture && link_is_open(&child->channel.link))
			unchecked_leave_open(&child->graphs, NO_SITE, NOBODY, "its later calls",
					     "it was still running when the script ended");
		leave(child, has_ended);
	}
}
