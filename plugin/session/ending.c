// How a run ends: what the script's end means, what remains to be done, and the last records.
#include "session/state.h"

#include "crash/crash.h"
#include "process/script.h"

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

static bool has_findings(const struct session *session)
{
	auto_json json_t *report = capture_report(session->capture);
	return json_array_size(field(report, "findings")) > 0;
}

// What, if anything, is wrong with the way that the script ended.
static struct error *judge_exit(struct session *session, int status)
{
	auto_free char *how = describe_exit(status);
	if (!session->capture)
		return error_format("%s %s before diverge's agent started in it; is it Python, and"
				    " does it heed PYTHONPATH?",
				    session->options->python ? session->options->python : "python3",
				    how);
	if (session->graphs.crashed || session->crash)
		return NULL;
	struct session_status now = session_status(session);
	bool in_launch = now.activity == ACTIVITY_REAL_PASS && now.kernel;
	if (crash_is_fault_signal(status) &&
	    (in_launch || session->site.launch || session->site.library)) {
		if (in_launch && !session->site.launch)
			session->site.launch = real_pass_launch(&session->real_pass);
		session->crash = xasprintf("the script %s", how);
		return NULL;
	}
	bool all_observed = !session->options->calls && !session->graphs.calls_skipped;
	auto_free char *where = all_observed || now.activity != ACTIVITY_SCRIPT
					? session_activity_in_words(&now)
					: xstrdup("outside the calls that were observed");
	// After a finding, a fault signal is likely its doing, and is reported as the script's end.
	bool killed =
		WIFSIGNALED(status) && !(crash_is_fault_signal(status) && has_findings(session));
	if (killed || now.activity == ACTIVITY_REAL_PASS || now.activity == ACTIVITY_EXAMINING)
		return error_format("the script %s %s%s", how, where,
				    WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL
					    ? "; if nobody did that, memory may have run out"
					    : "");
	if (field_flag(session->exception, "no_cuda"))
		return error_format(
			"the script asks for CUDA, and there is none: no GPU, no driver, or a"
			" PyTorch built without it (%s); diverge doctor says which",
			field_string(session->exception, "message"));
	const struct graphs *graphs = &session->graphs;
	if (graphs->calls_examined || graphs->calls_raising || json_object_size(graphs->said) ||
	    has_findings(session))
		return NULL;
	if (session->options->calls && session->graphs.n_graphs)
		return error_format(
			"nothing was checked: the script %s before any call that --calls names",
			how);
	if (status != 0 && session->graphs.n_graphs)
		return error_format(
			"nothing was checked: the script %s before a compiled call returned", how);
	if (status != 0)
		return error_format("nothing was compiled: the script %s before it ran a compiled"
				    " graph",
				    how);
	return error_format("nothing was compiled: the script must call a function or module that"
			    " torch.compile compiles with Inductor");
}

static struct error *start_second_run(struct session *session)
{
	int fd;
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	TRY(script_start(session->options, nothing, &session->child, &fd));
	link_init(&session->agent, fd);
	buffer_deinit(&session->received);
	session->traced = 0;
	session->second_run = true;
	return NULL;
}

static void finish_dynamo_check(struct session *session)
{
	if (session->trouble)
		return;
	if (session->second_run) {
		dynamo_check_judge(session->dynamo, &session->graphs);
		return;
	}
	if (!has_findings(session))
		graphs_unchecked(
			&session->graphs, NULL, "whether Dynamo captured the script correctly",
			"eager here means the captured graph, run eagerly; add --check-dynamo");
}

static void add_whereabouts(struct session *session)
{
	auto_json json_t *place = session->interrupted ? stacks_place(&session->stacks) : NULL;
	if (!place || !session->trouble)
		return;
	const char *file = graphs_add_source(&session->graphs, field_string(place, "file"));
	long long line = (long long)field_integer(place, "line", 0);
	auto_error struct error *before = session->trouble;
	session->trouble = error_format("%s, at %s:%lld", before->message, file, line);
	capture_record(session->capture, "run",
		       json_pack("{s:{s:o, s:I}}", "stopped_at", "file", json_text(file), "line",
				 (json_int_t)line));
}

static void add_last_notes(struct session *session)
{
	if (session->options->calls)
		graphs_unchecked(&session->graphs, NULL, "the other calls",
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
	session->state = SESSION_ENDED;
	if (!session->capture)
		return;
	if (session->crash)
		crash_record(&session->graphs, &session->site, session->hung ? "hang" : "signal",
			     session->crash);
	site_deinit(&session->site);
	examination_destroy(take(session->examination));
	add_whereabouts(session);
	finish_dynamo_check(session);
	// A crash is all that there is to say of the call that it ended.
	if (!session->graphs.crashed)
		graphs_leave_all_open(&session->graphs);
	if (capture_has_begun(session->capture))
		add_last_notes(session);
	else if (session->trouble)
		say_earlier_is_kept(session);
	int status = session->status;
	const struct graphs *graphs = &session->graphs;
	capture_record(session->capture, "run",
		       json_pack("{s:b, s:o, s:o?, s:o?, s:I, s:I, s:I, s:I, s:I}", "complete",
				 true, "trouble", json_text(session_trouble(session)),
				 "script_status",
				 WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : NULL,
				 "script_signal",
				 WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : NULL,
				 "calls_checked_at_outputs", (json_int_t)graphs->calls_checked,
				 "calls_examined_again", (json_int_t)graphs->calls_repeated,
				 "calls_raising", (json_int_t)graphs->calls_raising,
				 "calls_skipped", (json_int_t)graphs->calls_skipped,
				 "calls_replayed", (json_int_t)graphs->calls_replayed));
	session->report = capture_save_report(session->capture);
	session_note_trouble(session, capture_take_error(session->capture));
}

void session_end(struct session *session, int status)
{
	if (!session->second_run)
		session->status = status;
	if (session->capture && !session->second_run)
		descendants_finish(&session->descendants, &session->graphs, !session->trouble);
	if (!session->trouble && !session->second_run)
		session->trouble = judge_exit(session, status);
	session_kill(session);
	console_drain(&session->console);
	session->deadline_ms = 0;
	if (session->crash &&
	    site_start_autopsy(&session->site, &session->graphs, session->options->python)) {
		session->state = SESSION_RUNNING;
		return;
	}
	if (session->dynamo && !session->trouble && !session->second_run && !session->crash) {
		session->trouble = start_second_run(session);
		if (!session->trouble)
			return;
	}
	session_finish(session);
}
