#include "session/state.h"

#include "capture/ranks.h"
#include "capture/replace.h"
#include "crash/crash.h"
#include "process/script.h"
#include "util/clock.h"
#include "util/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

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

void session_reply(struct session *session, json_t *request)
{
	auto_json json_t *reply = request ? request : json_pack("{s:s}", "do", "continue");
	auto_free char *text = json_dumps(reply, JSON_COMPACT);
	auto_free char *line = xasprintf("%s\n", text);
	link_send(&session->agent, line, strlen(line));
}

// A set of ranks must not pass for one run's if only some of them were replaced.
static void session_note_earlier(struct session *session, bool first)
{
	bool earlier = !capture_has_begun(session->capture);
	if (session->options->n_ranks && (first || earlier != session->keeps_earlier))
		ranks_note_earlier(session->options->capture.path, earlier);
	session->keeps_earlier = earlier;
}

static struct error *session_on_attached(void *context)
{
	struct session *session = context;
	const struct session_options *options = session->options;
	json_t *arguments = json_array();
	for (char *const *argument = options->arguments; *argument; argument++)
		json_array_append_new(arguments, json_text(*argument));
	json_t *run = json_pack("{s:s, s:b, s:o, s:b, s:o, s:I, s:o}", "diverge", PACKAGE_VERSION,
				"complete", false, "script", json_text(options->target),
				"is_module", options->is_module, "arguments", arguments, "seed",
				(json_int_t)options->seed, "debugger",
				json_text(debugger_path(session->debugger)));
	fields_copy(run, session->hello, (const char *const[]){ "python", "python_version", NULL });
	TRY(capture_create(&options->capture, run, &session->capture));
	session_note_earlier(session, true);
	graphs_init(&session->graphs, session->capture);
	capture_record(session->capture, "run",
		       json_pack("{s:o}", "folder", json_text(session->graphs.folder)));
	if (options->n_ranks)
		capture_record(session->capture, "run",
			       json_pack("{s:I, s:I}", "rank", (json_int_t)options->rank,
					 "world_size", (json_int_t)options->n_ranks));
	auto_free char *script = options->is_module ? NULL : realpath(options->target, NULL);
	if (script)
		graphs_add_source(&session->graphs, script);

	if (session->state == SESSION_STARTING) {
		session->state = SESSION_RUNNING;
		session->deadline_ms = 0;
	}
	session_reply(session,
		      json_pack("{s:s, s:I, s:s}", "do", "continue", "seed",
				(json_int_t)options->seed, "ledger", session->descendants.address));
	return NULL;
}

static struct error *session_on_stopped(void *context, uint64_t address)
{
	struct session *session = context;
	if (address == session->marker)
		return real_pass_at_marker(&session->real_pass, session->debugger, session->traced,
					   session->stop);
	session->real_pass.entries++;
	return NULL;
}

static void session_on_faulted(void *context, const char *fault, const char *function)
{
	struct session *session = context;
	struct session_status now = session_status(session);
	bool in_launch = now.activity == ACTIVITY_REAL_PASS && now.kernel;
	// A later call has no stops, but the names of Inductor's kernels give them away.
	bool generated = now.activity == ACTIVITY_SCRIPT && strncmp(function, "triton_", 7) == 0;
	if (in_launch || generated) {
		auto_json json_t *launch = in_launch ? real_pass_launch(&session->real_pass) : NULL;
		crash_record_on_device(&session->graphs, launch, in_launch ? now.kernel : function,
				       fault);
		return;
	}
	auto_free char *where = session_activity_in_words(&now);
	session_note_trouble(session, error_format("the device faulted (%s%s%s) %s", fault,
						   *function ? " in " : "", function, where));
}

struct error *session_create(const struct session_options *options, struct session **ret)
{
	TRY(replace_check(options->capture.path));
	struct session *session = xcalloc(1, sizeof(*session));
	session->options = options;
	session->timeout_ms =
		options->timeout > 0 ? clock_ms() + (int64_t)(options->timeout * 1000) : 0;
	session->dynamo = options->check_dynamo ? dynamo_check_create() : NULL;
	struct debugger_listener listener = { session,
					      session_on_attached,
					      session_on_stopped,
					      session_on_faulted,
					      session_on_signalled,
					      session_on_sampled };
	int fd = -1;
	struct error *err = descendants_init(&session->descendants);
	if (!err)
		err = debugger_create(options->debugger, &listener, &session->debugger);
	auto_close int terminal = -1;
	console_init(&session->console);
	if (!err && options->own_terminal)
		err = console_open(&session->console, &terminal);
	if (!err)
		err = script_start(options, terminal, &session->child, &fd);
	link_init(&session->agent, fd);
	if (err)
		session_destroy(session);
	else
		*ret = session;
	return err;
}

int session_kill(struct session *session)
{
	int status = 0;
	if (session->child)
		kill(session->child, KEEPER_SIGNAL);
	// A traced process is not ours to reap until its tracer has let go.
	debugger_destroy(take(session->debugger));
	if (session->child)
		TEMP_FAILURE_RETRY(waitpid(session->child, &status, 0));
	session->child = 0;
	link_deinit(&session->agent);
	return status;
}

void session_destroy(struct session *session)
{
	if (!session)
		return;
	session_kill(session);
	site_deinit(&session->site);
	stacks_deinit(&session->stacks);
	json_decref(session->exception);
	free(session->crash);
	examination_destroy(session->examination);
	real_pass_deinit(&session->real_pass);
	dynamo_check_destroy(session->dynamo);
	descendants_deinit(&session->descendants);
	graphs_deinit(&session->graphs);
	capture_destroy(session->capture);
	buffer_deinit(&session->received);
	pauses_deinit(&session->pauses);
	console_deinit(&session->console);
	json_decref(session->held_request);
	json_decref(session->hello);
	json_decref(session->report);
	error_destroy(session->trouble);
	free(session);
}

int session_pollfds(const struct session *session, struct pollfd *fds)
{
	fds[0] = session->site.autopsy.pid ? helper_pollfd(&session->site.autopsy)
					    : link_pollfd(&session->agent);
	fds[1] = session->debugger ? debugger_pollfd(session->debugger)
				   : (struct pollfd){ .fd = -1 };
	fds[2] = console_pollfd(&session->console);
	return fds[0].fd >= 0 || session->trouble || session->linger_ms ? TICK_MS : LAST_TICK_MS;
}

void session_look_at_descendants(struct session *session, bool now)
{
	if (session->capture && session->child && !session->second_run)
		descendants_look(&session->descendants, &session->graphs, session->child, now);
}

static struct error *session_advance(struct session *session)
{
	console_read(&session->console);
	TRY(link_read_lines(&session->agent, &session->received, session_handle_event, session));
	if (session->debugger)
		TRY(debugger_dispatch(session->debugger));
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
			    debugger_path(session->debugger));
}

static void session_linger(struct session *session)
{
	if (session->trouble || clock_ms() > session->linger_ms ||
	    !descendants_linger(&session->descendants, &session->graphs)) {
		session->linger_ms = 0;
		session_end(session, session->status);
		session_note_earlier(session, false);
	}
}

void session_dispatch(struct session *session)
{
	if (session->state == SESSION_ENDED)
		return;
	if (session->site.autopsy.pid) {
		if (!site_continue_autopsy(&session->site))
			session_finish(session);
		return;
	}
	if (session->linger_ms) {
		session_linger(session);
		return;
	}
	int status;
	bool exited = waitpid(session->child, &status, WNOHANG) == session->child;
	if (exited)
		session->child = 0;
	struct error *err = session_advance(session);
	// Whatever failed after an exit, it was for want of the script.
	if (exited)
		error_destroy(take(err));
	if (exited && session->capture && !session->second_run) {
		session_kill(session);
		session->status = status;
		session->linger_ms = clock_ms() + LINGER_MS;
		session_linger(session);
	} else if (exited) {
		session_end(session, status);
	} else if (err) {
		session_note_trouble(session, err);
		session_end(session, session_kill(session));
	}
}

void session_run_to(struct session *session, enum session_goal goal)
{
	session->pauses.goal = goal;
	if (session->state == SESSION_PAUSED) {
		session->state = SESSION_RUNNING;
		session_reply(session, take(session->held_request));
	}
}

void session_set_breakpoints(struct session *session, json_t *breakpoints)
{
	json_incref(breakpoints);
	json_decref(session->pauses.breakpoints);
	session->pauses.breakpoints = breakpoints;
}

void session_hold(struct session *session, bool held)
{
	if (session->debugger)
		debugger_hold(session->debugger, held);
	else if (session->child && session->traced)
		kill(session->traced, held ? SIGSTOP : SIGCONT);
}

bool session_ask_debugger(struct session *session, const char *command)
{
	return session->debugger && debugger_ask(session->debugger, command);
}

char *session_take_answer(struct session *session)
{
	return session->debugger ? debugger_take_answer(session->debugger)
				 : xstrdup("The debugger has ended.\n");
}

void session_take_output(struct session *session, struct buffer *ret)
{
	console_take(&session->console, ret);
}

void session_send_input(struct session *session, const char *text)
{
	console_type(&session->console, text);
}

json_t *session_snapshot(const struct session *session)
{
	return session->capture ? capture_report(session->capture) : NULL;
}

int64_t session_revision(const struct session *session)
{
	return session->capture ? capture_revision(session->capture) : 0;
}

const json_t *session_report(const struct session *session)
{
	return session->report;
}

const char *session_trouble(const struct session *session)
{
	return session->trouble ? session->trouble->message : NULL;
}
