// The capture of each process, from its first record to its last, and the reports made from them.
#include "session/state.h"

#include "capture/ranks.h"
#include "crash/crash.h"
#include "examine/unchecked.h"

#include <sys/wait.h>

// A set of ranks must not pass for one run's if only some of them were replaced.
void session_note_earlier(struct session *session, bool first)
{
	bool earlier = !capture_has_begun(session_capture(session));
	if (session->options->n_ranks && (first || earlier != session->keeps_earlier))
		ranks_note_earlier(session->options->capture.path, earlier);
	session->keeps_earlier = earlier;
}

static struct error *begin_script(struct tracee *script, struct run run)
{
	struct session *session = script->session;
	const struct session_options *options = session->options;
	run.script = options->target;
	run.is_module = options->is_module;
	run.arguments.items = (const char **)options->arguments;
	while (options->arguments[run.arguments.count])
		run.arguments.count++;
	TRY(capture_create(&options->capture, &run, &script->graphs.capture));
	session_note_earlier(session, true);
	auto_free char *path = options->is_module ? NULL : realpath(options->target, NULL);
	if (path)
		graphs_add_source(&script->graphs, path);
	if (session->state == SESSION_STARTING)
		session->state = SESSION_RUNNING;
	return NULL;
}

static struct error *begin_child(struct tracee *child, struct run run)
{
	struct session *session = child->session;
	const struct joining_message *joining = &child->joining;
	run.script = joining->script;
	run.arguments = joining->arguments;
	run.name = joining->name;
	if (run.rank < 0) {
		run.rank = joining->rank;
		run.world_size = joining->world_size;
	}
	run.pid = child->pid;
	struct error *err =
		capture_add_child(session_capture(session), run, &child->graphs.capture);
	run = capture_run(child->graphs.capture);
	child->number = run.process;
	TRY(err);
	if (*run.script == '/') {
		run.script = graphs_add_source(&child->graphs, run.script);
		capture_set_run(child->graphs.capture, &run);
	}
	if (session->dynamo)
		unchecked_note(&child->graphs, NO_SITE, NOBODY, "what Dynamo captured",
			       "--check-dynamo covers only the script's own process");
	return NULL;
}

struct error *tracee_begin_capture(struct tracee *tracee)
{
	const struct session_options *options = tracee->session->options;
	struct run run = BLANK(run);
	run.diverge = PACKAGE_VERSION;
	run.seed = options->seed;
	run.virtual_gpu = options->virtual_gpu;
	run.debugger = debugger_path(tracee->debugger);
	run.python = tracee->hello.python;
	run.python_version = tracee->hello.python_version;
	run.folder = tracee->graphs.folder;
	if (options->n_ranks) {
		run.rank = options->rank;
		run.world_size = options->n_ranks;
	}
	return (tracee->is_child ? begin_child : begin_script)(tracee, run);
}

// Brings its `report` and `summary` up to date.
static void refresh(struct tracee *tracee)
{
	const struct capture *capture = tracee->graphs.capture;
	if (tracee->report && tracee->revision == capture_revision(capture))
		return;
	report_release(tracee->report);
	tracee->report = capture_report(capture);
	tracee->revision = capture_revision(capture);
	tracee->summary = process_of_report(tracee->report, true, tracee->report->arena);
}

// Where an interrupt or a timeout found it; or NULL. The trouble then says so too.
static const struct source_line *find_stop(struct tracee *tracee, struct arena *arena)
{
	const struct session *session = tracee->session;
	const struct tracee *stopped = tracee->is_child ? tracee : session->script;
	const struct source_line *frame =
		session->interrupted ? stacks_place(&stopped->stacks, arena) : NULL;
	if (!frame || !tracee->trouble)
		return NULL;
	struct source_line shown = { graphs_add_source(&tracee->graphs, frame->file), frame->line };
	auto_error struct error *before = tracee->trouble;
	tracee->trouble =
		error_format("%s, at %s:%lld", before->message, shown.file, (long long)shown.line);
	return arena_new(arena, shown);
}

static void add_last_notes(struct tracee *tracee)
{
	struct session *session = tracee->session;
	if (session->options->calls.count)
		unchecked_note(&tracee->graphs, NO_SITE, NOBODY, "the other calls",
			       "--calls leaves them out");
	if (!tracee->is_child)
		console_save(&session->console, tracee->graphs.capture);
}

static void say_earlier_is_kept(struct tracee *script)
{
	auto_error struct error *before = script->trouble;
	script->trouble = error_format("%s; %s still holds the earlier capture", before->message,
				       script->session->options->capture.path);
}

// `run` is how the script's own process ended, which the capture has yet to be told.
static void update_script_summary(struct tracee *script, const struct run *run)
{
	auto_report const struct report *so_far = capture_report(script->graphs.capture);
	struct report ended = *so_far;
	ended.run = *run;
	struct process summary = process_of_report(&ended, false, so_far->arena);
	if (so_far->processes.count)
		capture_update_process(script->graphs.capture, &summary);
}

void tracee_finish_capture(struct tracee *tracee)
{
	struct session *session = tracee->session;
	struct graphs *graphs = &tracee->graphs;
	struct capture *capture = graphs->capture;
	tracee->recorded = true;
	examination_destroy(take(tracee->examination));
	if (tracee->crash)
		crash_record(graphs, &tracee->crash_site, tracee->hung ? FAULT_HANG : FAULT_SIGNAL,
			     tracee->crash);
	crash_site_deinit(&tracee->crash_site);
	auto_arena struct arena *arena = arena_create(NULL);
	const struct source_line *stopped_at = find_stop(tracee, arena);
	stacks_deinit(&tracee->stacks);
	if (!tracee->is_child && !tracee->trouble && session_is_second_run(session))
		dynamo_check_judge(session->dynamo, graphs);
	// A crash is all that there is to say of the call that it ended.
	if (!graphs->crashed)
		unchecked_leave_all_open(graphs);
	if (capture_has_begun(capture))
		add_last_notes(tracee);
	else if (!tracee->is_child && tracee->trouble)
		say_earlier_is_kept(tracee);

	struct run run = capture_run(capture);
	run.complete = true;
	run.stopped_at = stopped_at;
	run.trouble = tracee->trouble ? tracee->trouble->message : "";
	run.script_status = WIFEXITED(tracee->status) ? WEXITSTATUS(tracee->status) : -1;
	run.script_signal = WIFSIGNALED(tracee->status) ? WTERMSIG(tracee->status) : -1;
	run.calls = graphs->calls;
	if (!tracee->is_child)
		update_script_summary(tracee, &run);
	capture_set_run(capture, &run);
	report_release(capture_save_report(capture));
	if (!tracee->is_child)
		return;
	capture_close(capture);
	refresh(tracee);
	capture_update_process(session_capture(session), &tracee->summary);
}

const struct report *session_snapshot(struct session *session, int64_t process)
{
	if (!session_capture(session))
		return NULL;
	size_t count = 0;
	foreach_tracee (tracee, session)
		count += tracee->graphs.capture != NULL;
	auto_free struct process *summaries = xcalloc(count, sizeof(*summaries));
	foreach_tracee (tracee, session)
		if (tracee->graphs.capture) {
			refresh(tracee);
			summaries[tracee->number] = tracee->summary;
		}
	struct processes all = { summaries, count > 1 ? count : 0 };
	int64_t number = processes_choose(all, process);
	const struct report *own = session->observed.report;
	foreach_child (child, session)
		if (child->graphs.capture && child->number == number)
			own = child->report;
	return report_among(own, all);
}

int64_t session_revision(const struct session *session)
{
	int64_t revision = 0;
	foreach_tracee (tracee, session)
		revision += tracee->graphs.capture ? capture_revision(tracee->graphs.capture) : 0;
	return revision;
}

const struct report *session_report(const struct session *session)
{
	return session->report;
}
