#include "session/state.h"

#include "capture/ranks.h"
#include "capture/replace.h"
#include "examine/unchecked.h"
#include "util/clock.h"

enum {
	// A child's exit wakes no descriptor, though its socket closes shortly before.
	TICK_MS = 100,
	LAST_TICK_MS = 5,
	// For the script's workers to end after it.
	LINGER_MS = 3000,
};

void session_note_trouble(struct session *session, struct error *error)
{
	if (session->trouble)
		error_destroy(error);
	else
		session->trouble = error;
}

// A set of ranks must not pass for one run's if only some of them were replaced.
static void session_note_earlier(struct session *session, bool first)
{
	bool earlier = !capture_has_begun(session->capture);
	if (session->options->n_ranks && (first || earlier != session->keeps_earlier))
		ranks_note_earlier(session->options->capture.path, earlier);
	session->keeps_earlier = earlier;
}

struct error *session_begin(struct session *session, const struct tracee *tracee)
{
	const struct session_options *options = session->options;
	graphs_init(&session->graphs);
	struct run run = BLANK(run);
	run.diverge = PACKAGE_VERSION;
	run.script = options->target;
	run.is_module = options->is_module;
	run.arguments.items = (const char **)options->arguments;
	while (options->arguments[run.arguments.count])
		run.arguments.count++;
	run.seed = options->seed;
	run.virtual_gpu = options->virtual_gpu;
	run.debugger = debugger_path(tracee->debugger);
	run.python = tracee->hello.python;
	run.python_version = tracee->hello.python_version;
	run.folder = session->graphs.folder;
	if (options->n_ranks) {
		run.rank = options->rank;
		run.world_size = options->n_ranks;
	}
	TRY(capture_create(&options->capture, &run, &session->capture));
	session->graphs.capture = session->capture;
	session_note_earlier(session, true);
	auto_free char *script = options->is_module ? NULL : realpath(options->target, NULL);
	if (script)
		graphs_add_source(&session->graphs, script);

	if (session->state == SESSION_STARTING) {
		session->state = SESSION_RUNNING;
		session->deadline_ms = 0;
	}
	return NULL;
}

static void leave_open(void *graphs, const struct unchecked_message *entry)
{
	unchecked_take(graphs, entry);
}

struct error *session_create(const struct session_options *options, struct session **ret)
{
	TRY(replace_check(options->capture.path));
	struct session *session = xcalloc(1, sizeof(*session));
	session->options = options;
	session->timeout_ms =
		options->timeout > 0 ? clock_ms() + (int64_t)(options->timeout * 1000) : 0;
	session->dynamo = options->check_dynamo ? dynamo_check_create() : NULL;
	tracee_init(&session->observed, session, TASK_OBSERVE);
	tracee_init(&session->uncompiled, session, TASK_RUN_EAGERLY);
	session->current = &session->observed;
	console_init(&session->console);
	auto_close int terminal = -1;
	struct error *err = descendants_init(&session->descendants, leave_open, &session->graphs);
	if (!err && options->own_terminal)
		err = console_open(&session->console, &terminal);
	if (!err)
		err = tracee_start(session->current, terminal);
	if (err)
		session_destroy(session);
	else
		*ret = session;
	return err;
}

void session_destroy(struct session *session)
{
	if (!session)
		return;
	tracee_deinit(&session->observed);
	tracee_deinit(&session->uncompiled);
	dynamo_check_destroy(session->dynamo);
	descendants_deinit(&session->descendants);
	graphs_deinit(&session->graphs);
	capture_destroy(session->capture);
	pauses_deinit(&session->pauses);
	console_deinit(&session->console);
	report_release(session->report);
	error_destroy(session->trouble);
	free(session);
}

int session_pollfds(const struct session *session, struct pollfd *fds)
{
	const struct tracee *tracee = session->current;
	fds[0] = session_is_finding_line(session) ? helper_pollfd(&tracee->crash_site.search)
						  : link_pollfd(&tracee->channel.link);
	fds[1] = tracee->debugger ? debugger_pollfd(tracee->debugger) : (struct pollfd){ .fd = -1 };
	fds[2] = console_pollfd(&session->console);
	return fds[0].fd >= 0 || session->trouble || session->linger_ms ? TICK_MS : LAST_TICK_MS;
}

void session_look_at_descendants(struct session *session, bool now)
{
	if (session->capture && session->observed.keeper)
		descendants_look(&session->descendants, session->observed.keeper, now);
}

static struct error *session_advance(struct session *session)
{
	console_read(&session->console);
	TRY(tracee_dispatch(session->current));
	session_look_at_descendants(session, false);
	if (session->capture) {
		session_note_earlier(session, false);
		TRY(capture_take_error(session->capture));
	}
	session_watch_clock(session);
	if (!session->deadline_ms || clock_ms() <= session->deadline_ms)
		return NULL;
	if (session->state == SESSION_STOPPING)
		return error_format("the script did not stop");
	return error_format("the debugger %s does not answer; is it gdb or cuda-gdb?",
			    debugger_path(session->current->debugger));
}

static void session_linger(struct session *session)
{
	if (session->trouble || clock_ms() > session->linger_ms ||
	    !descendants_linger(&session->descendants)) {
		session->linger_ms = 0;
		session_end(session);
		session_note_earlier(session, false);
	}
}

void session_dispatch(struct session *session)
{
	struct tracee *tracee = session->current;
	if (session->state == SESSION_ENDED)
		return;
	if (session_is_finding_line(session)) {
		if (!crash_site_continue_search(&tracee->crash_site))
			session_finish(session);
		return;
	}
	if (session->linger_ms) {
		session_linger(session);
		return;
	}
	bool exited = tracee_reap(tracee);
	struct error *err = session_advance(session);
	if (!exited && !err)
		return;
	// Whatever failed after an exit, it was for want of the script.
	if (exited)
		error_destroy(take(err));
	session_note_trouble(session, err);
	tracee_kill(tracee);
	if (exited && session->capture && !session_is_second_run(session)) {
		session->linger_ms = clock_ms() + LINGER_MS;
		session_linger(session);
	} else {
		session_end(session);
	}
}

void session_run_to(struct session *session, enum session_goal goal)
{
	session->pauses.goal = goal;
	if (session->state == SESSION_PAUSED) {
		session->state = SESSION_RUNNING;
		channel_send_held(&session->current->channel);
	}
}

void session_set_breakpoints(struct session *session, const struct lines *breakpoints)
{
	lines_deinit(&session->pauses.breakpoints);
	foreach (name, *breakpoints)
		*list_add(session->pauses.breakpoints) = xstrdup(*name);
}

void session_hold(struct session *session, bool held)
{
	tracee_hold(session->current, held);
}

bool session_ask_debugger(struct session *session, const char *command)
{
	struct debugger *debugger = session->current->debugger;
	return debugger && debugger_ask(debugger, command);
}

char *session_take_answer(struct session *session)
{
	struct debugger *debugger = session->current->debugger;
	return debugger ? debugger_take_answer(debugger) : xstrdup("The debugger has ended.\n");
}

void session_take_output(struct session *session, struct buffer *ret)
{
	console_take(&session->console, ret);
}

void session_send_input(struct session *session, const char *text)
{
	console_type(&session->console, text);
}

const struct report *session_snapshot(const struct session *session)
{
	return session->capture ? capture_report(session->capture) : NULL;
}

int64_t session_revision(const struct session *session)
{
	return session->capture ? capture_revision(session->capture) : 0;
}

const struct report *session_report(const struct session *session)
{
	return session->report;
}

const char *session_trouble(const struct session *session)
{
	return session->trouble ? session->trouble->message : NULL;
}
