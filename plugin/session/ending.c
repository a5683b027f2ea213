// How a process and a run end: what each end means, and what remains to be done.
#include "session/state.h"

#include "examine/unchecked.h"
#include "util/keeper.h"
#include "verdict/kernel_faults.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

static char *describe_exit(int status)
{
	if (WIFSIGNALED(status))
		return xasprintf("was killed by signal %d (%s)", WTERMSIG(status),
				 strsignal(WTERMSIG(status)));
	if (WIFEXITED(status))
		return xasprintf("exited with status %d", WEXITSTATUS(status));
	return xstrdup("was left to run on");
}

// Whether a crash is all that there is to say of how it ended.
static bool take_crash(struct tracee *tracee)
{
	struct crash_site *site = &tracee->crash_site;
	if (tracee->graphs.crashed || tracee->crash)
		return true;
	struct session_status now = tracee_status(tracee);
	bool in_launch = now.activity == ACTIVITY_REAL_PASS && now.kernel;
	if (!kernel_signal_is_fault(tracee->status) ||
	    !(in_launch || crash_site_has_launch(site) || site->library))
		return false;
	if (in_launch && !crash_site_has_launch(site))
		site->at = tracee_launch(tracee);
	auto_free char *name = tracee_name(tracee);
	auto_free char *how = describe_exit(tracee->status);
	tracee->crash = xasprintf("%s %s", name, how);
	return true;
}

// "the script was killed by signal 9 (Killed) while compiling"
static struct error *describe_end(const struct tracee *tracee)
{
	struct session_status now = tracee_status(tracee);
	bool all_observed = !tracee->session->options->calls.count && !tracee->graphs.calls.skipped;
	auto_free char *name = tracee_name(tracee);
	auto_free char *how = describe_exit(tracee->status);
	auto_free char *where = now.activity != ACTIVITY_SCRIPT ? session_activity_in_words(&now)
				: tracee->calling > 0		? xstrdup("in a compiled function")
				: all_observed			? session_activity_in_words(&now)
					       : xstrdup("outside the calls that were observed");
	bool by_sigkill = WIFSIGNALED(tracee->status) && WTERMSIG(tracee->status) == SIGKILL;
	bool by_us = tracee->session->interrupted || (tracee->is_child && !tracee->session->keeper);
	return error_format("%s %s %s%s", name, how, where,
			    by_sigkill && !by_us ? "; if nobody did that, memory may have run out"
						 : "");
}

// `comparing` stays set if the agent gives a comparison up, but it then talks of other things.
static bool is_under_way(const struct tracee *tracee)
{
	enum event latest = tracee->channel.latest;
	bool comparing = tracee->comparing && (latest == EVENT_COMPARE || latest == EVENT_STEP ||
					       latest == EVENT_ACCOUNT);
	return comparing || tracee->calling > 0 ||
	       tracee_status(tracee).activity != ACTIVITY_SCRIPT;
}

// A child joins as it comes to compiled code, and a moment passes before it can say so.
static bool was_killed_joining(const struct tracee *child)
{
	enum event latest = child->channel.latest;
	return WIFSIGNALED(child->status) && !child->session->options->calls.count &&
	       (latest == EVENT_HELLO || latest == EVENT_TORCH);
}

// Workers are often ended by a signal. That is no trouble, unless it cuts something short.
static void judge_child(struct tracee *child)
{
	if (take_crash(child))
		return;
	auto_error struct error *end = describe_end(child);
	if (kernel_signal_is_fault(child->status) && !capture_has_findings(child->graphs.capture))
		tracee_note_trouble(child, take(end));
	else if (is_under_way(child))
		unchecked_leave_open(&child->graphs, NO_SITE, NOBODY, "the call that was under way",
				     end->message);
	else if (was_killed_joining(child))
		unchecked_leave_open(&child->graphs, NO_SITE, NOBODY, "its first call",
				     "it was killed as it began to compile");
}

// What all the processes of a run have done between them.
struct totals {
	bool found;
	bool checked; // a call has been compared, or the report says why not
	bool compiled;
	bool noted;
};

static struct totals add_up(const struct session *session)
{
	struct totals totals = { 0 };
	foreach_tracee (tracee, session) {
		const struct graphs *graphs = &tracee->graphs;
		if (!graphs->capture)
			continue;
		// A child that has ended has its note on --calls already.
		bool noted = map_count(&graphs->unchecked) >
			     (size_t)(tracee->recorded && session->options->calls.count);
		totals.found |= capture_has_findings(graphs->capture) || tracee->crash;
		totals.checked |= graphs->calls_listed || graphs->calls.raising ||
				  graphs->calls.against_python || graphs->owing > 0 ||
				  graphs->has_open || tracee->trouble ||
				  (noted && graphs->all.count);
		totals.compiled |= graphs->all.count > 0;
		totals.noted |= noted;
	}
	return totals;
}

static struct error *explain_idleness(const struct session *session, struct totals totals)
{
	int status = session->observed.status;
	auto_free char *how = describe_exit(status);
	if (session->options->calls.count && totals.compiled)
		return error_format(
			"nothing was checked: the script %s before any call that --calls names",
			how);
	if (status != 0 && totals.compiled)
		return error_format(
			"nothing was checked: the script %s before a compiled call returned", how);
	if (totals.noted)
		return error_format("nothing was checked: no compiled call could be compared");
	if (status != 0)
		return error_format("nothing was compiled: the script %s before it ran a compiled"
				    " graph",
				    how);
	return error_format("nothing was compiled: the script must call a function or module that"
			    " torch.compile compiles");
}

// What, if anything, is wrong with the way that the script ended.
static struct error *judge_script(struct session *session)
{
	struct tracee *script = &session->observed;
	int status = script->status;
	if (!session_capture(session)) {
		auto_free char *how = describe_exit(status);
		return error_format("%s %s before diverge's agent started in it; is it Python, and"
				    " does it heed PYTHONPATH?",
				    session->options->python ? session->options->python
							     : "the interpreter",
				    how);
	}
	if (take_crash(script) || session->hung)
		return NULL;
	struct totals totals = add_up(session);
	enum session_activity activity = tracee_status(script).activity;
	// After a finding, a fault signal is likely its doing, and is reported as the script's end.
	bool killed = WIFSIGNALED(status) && !(kernel_signal_is_fault(status) && totals.found);
	if (killed || activity == ACTIVITY_REAL_PASS || activity == ACTIVITY_EXAMINING)
		return describe_end(script);
	if (script->no_cuda && !session->options->virtual_gpu && !script->next)
		return error_format(
			"the script asks for CUDA, and there is none: no GPU, no driver, or a"
			" PyTorch built without it (%s); diverge doctor says which, and"
			" --virtual-gpu runs the script without a GPU",
			script->no_cuda);
	return totals.found || totals.checked ? NULL : explain_idleness(session, totals);
}

static bool start_search(struct tracee *tracee)
{
	const char *python =
		tracee->is_child ? tracee->hello.python : tracee->session->options->python;
	return tracee->crash &&
	       crash_site_start_search(&tracee->crash_site, &tracee->graphs, python);
}

void child_end(struct tracee *child)
{
	judge_child(child);
	if (!start_search(child))
		tracee_finish_capture(child);
}

void tracee_find_line(struct tracee *tracee)
{
	if (!crash_site_continue_search(&tracee->crash_site) && tracee->is_child)
		tracee_finish_capture(tracee);
}

void session_finish(struct session *session)
{
	session->state = SESSION_ENDED;
	if (!session_capture(session))
		return;
	foreach_child (child, session) {
		if (!child->recorded)
			tracee_finish_capture(child);
		if (child->graphs.capture)
			session_note_trouble(session, capture_take_error(child->graphs.capture));
	}
	tracee_finish_capture(&session->observed);
	session->report = session_snapshot(session, PROCESS_GRAVEST);
	session_note_trouble(session, capture_take_error(session_capture(session)));
	session_note_earlier(session, false);
}

static bool start_second_run(struct session *session)
{
	if (!session->dynamo || session_is_second_run(session) || session->observed.trouble ||
	    session->observed.crash || session->hung)
		return false;
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	session->script = &session->uncompiled;
	session_note_trouble(session, session_start_script(session, nothing));
	return !session->observed.trouble;
}

void session_wind_up(struct session *session)
{
	session->winding_up = false;
	foreach_tracee (tracee, session) {
		if (tracee_is_finding_line(tracee))
			tracee_find_line(tracee);
		session->winding_up |= tracee_is_finding_line(tracee);
	}
	if (!session->winding_up && !start_second_run(session))
		session_finish(session);
}

void session_end(struct session *session)
{
	struct tracee *script = &session->observed;
	if (!session_is_second_run(session)) {
		if (session_capture(session))
			descendants_finish(&session->descendants,
					   session->keeper && !script->trouble);
		children_leave(session);
		if (!script->trouble)
			script->trouble = judge_script(session);
		start_search(script);
	}
	session_end_keeper(session, KEEPER_RELEASE);
	console_drain(&session->console);
	session->deadline_ms = session->linger_ms = 0;
	session->paused = NULL;
	if (session_capture(session))
		session->state = SESSION_RUNNING;
	session_wind_up(session);
}
