// How a run ends: what the script's end means, what remains to be done, and the last records.
#include "session/state.h"

#include "crash/crash.h"
#include "examine/unchecked.h"
#include "verdict/kernel_faults.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

static char *describe_exit(int status)
{
	if (WIFSIGNALED(status))
		return xasprintf("was killed by signal %d (%s)", WTERMSIG(status),
				 strsignal(WTERMSIG(status)));
	return xasprintf("exited with status %d", WEXITSTATUS(status));
}

// What, if anything, is wrong with the way that the script ended.
static struct error *judge_exit(struct session *session, struct tracee *tracee)
{
	struct crash_site *site = &tracee->crash_site;
	int status = tracee->status;
	auto_free char *how = describe_exit(status);
	if (!session->capture)
		return error_format("%s %s before diverge's agent started in it; is it Python, and"
				    " does it heed PYTHONPATH?",
				    session->options->python ? session->options->python : "python3",
				    how);
	if (session->graphs.crashed || tracee->crash)
		return NULL;
	struct session_status now = session_status(session);
	bool in_launch = now.activity == ACTIVITY_REAL_PASS && now.kernel;
	if (kernel_signal_is_fault(status) &&
	    (in_launch || crash_site_has_launch(site) || site->library)) {
		if (in_launch && !crash_site_has_launch(site))
			site->at = tracee_launch(tracee);
		tracee->crash = xasprintf("the script %s", how);
		return NULL;
	}
	bool all_observed = !session->options->calls.count && !session->graphs.calls.skipped;
	auto_free char *where = all_observed || now.activity != ACTIVITY_SCRIPT
					? session_activity_in_words(&now)
					: xstrdup("outside the calls that were observed");
	// After a finding, a fault signal is likely its doing, and is reported as the script's end.
	bool killed = WIFSIGNALED(status) &&
		      !(kernel_signal_is_fault(status) && capture_has_findings(session->capture));
	if (killed || now.activity == ACTIVITY_REAL_PASS || now.activity == ACTIVITY_EXAMINING)
		return error_format("the script %s %s%s", how, where,
				    WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL
					    ? "; if nobody did that, memory may have run out"
					    : "");
	if (tracee->no_cuda && !session->options->virtual_gpu)
		return error_format(
			"the script asks for CUDA, and there is none: no GPU, no driver, or a"
			" PyTorch built without it (%s); diverge doctor says which, and"
			" --virtual-gpu runs the script without a GPU",
			tracee->no_cuda);
	const struct graphs *graphs = &session->graphs;
	if (graphs->calls_listed || graphs->calls.raising || graphs->calls.against_python ||
	    graphs->owing > 0 || graphs->has_open || capture_has_findings(session->capture))
		return NULL;
	if (map_count(&graphs->unchecked) && graphs->all.count)
		return NULL;
	if (session->options->calls.count && session->graphs.all.count)
		return error_format(
			"nothing was checked: the script %s before any call that --calls names",
			how);
	if (status != 0 && session->graphs.all.count)
		return error_format(
			"nothing was checked: the script %s before a compiled call returned", how);
	if (map_count(&graphs->unchecked))
		return error_format("nothing was checked: no compiled call could be compared");
	if (status != 0)
		return error_format("nothing was compiled: the script %s before it ran a compiled"
				    " graph",
				    how);
	return error_format("nothing was compiled: the script must call a function or module that"
			    " torch.compile compiles");
}

static struct error *start_second_run(struct session *session)
{
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	TRY(tracee_start(&session->uncompiled, nothing));
	session->current = &session->uncompiled;
	return NULL;
}

// Where an interrupt or a timeout found the script; or NULL. The trouble then says so too.
static const struct source_line *find_stop(struct session *session, struct arena *arena)
{
	const struct source_line *frame =
		session->interrupted ? stacks_place(&session->current->stacks, arena) : NULL;
	if (!frame || !session->trouble)
		return NULL;
	struct source_line shown = { graphs_add_source(&session->graphs, frame->file),
				     frame->line };
	auto_error struct error *before = session->trouble;
	session->trouble =
		error_format("%s, at %s:%lld", before->message, shown.file, (long long)shown.line);
	return arena_new(arena, shown);
}

static void add_last_notes(struct session *session)
{
	if (session->options->calls.count)
		unchecked_note(&session->graphs, NO_SITE, NOBODY, "the other calls",
			       "--calls leaves them out");
	console_save(&session->console, session->capture);
}

static void say_earlier_is_kept(struct session *session)
{
	auto_error struct error *before = session->trouble;
	session->trouble = error_format("%s; %s still holds the earlier capture", before->message,
					session->options->capture.path);
}

void session_finish(struct session *session)
{
	struct tracee *script = &session->observed;
	session->state = SESSION_ENDED;
	if (!session->capture)
		return;
	if (script->crash)
		crash_record(&session->graphs, &script->crash_site,
			     script->hung ? FAULT_HANG : FAULT_SIGNAL, script->crash);
	crash_site_deinit(&script->crash_site);
	examination_destroy(take(script->examination));
	auto_arena struct arena *arena = arena_create(NULL);
	const struct source_line *stopped_at = find_stop(session, arena);
	if (!session->trouble && session_is_second_run(session))
		dynamo_check_judge(session->dynamo, &session->graphs);
	// A crash is all that there is to say of the call that it ended.
	if (!session->graphs.crashed)
		unchecked_leave_all_open(&session->graphs);
	if (capture_has_begun(session->capture))
		add_last_notes(session);
	else if (session->trouble)
		say_earlier_is_kept(session);

	struct run run = capture_run(session->capture);
	run.complete = true;
	run.stopped_at = stopped_at;
	run.trouble = session_trouble(session);
	run.script_status = WIFEXITED(script->status) ? WEXITSTATUS(script->status) : -1;
	run.script_signal = WIFSIGNALED(script->status) ? WTERMSIG(script->status) : -1;
	run.calls = session->graphs.calls;
	capture_set_run(session->capture, &run);
	session->report = capture_save_report(session->capture);
	session_note_trouble(session, capture_take_error(session->capture));
}

// Returns whether another process has been started.
static bool follow_up(struct session *session, struct tracee *script)
{
	if (script->crash) {
		if (!crash_site_start_search(&script->crash_site, &session->graphs,
					     session->options->python))
			return false;
		session->state = SESSION_RUNNING;
		return true;
	}
	if (!session->dynamo || session->trouble)
		return false;
	session->trouble = start_second_run(session);
	return !session->trouble;
}

void session_end(struct session *session)
{
	struct tracee *tracee = session->current;
	bool observed = tracee == &session->observed;
	if (observed && session->capture)
		descendants_finish(&session->descendants, !session->trouble);
	if (observed && !session->trouble)
		session->trouble = judge_exit(session, tracee);
	console_drain(&session->console);
	session->deadline_ms = 0;
	if (!observed || !follow_up(session, tracee))
		session_finish(session);
}
