#include "session/state.h"

#include "capture/folder.h"
#include "session/crash.h"
#include "session/script.h"
#include "util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
	GRACE_MS = 3000,
	// A child's exit wakes no descriptor, though its socket closes shortly before.
	TICK_MS = 100,
	LAST_TICK_MS = 5,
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

// Only now is an earlier capture replaced: a run that cannot start loses nothing.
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
	catalog_init(&session->catalog, session->capture);
	capture_record(session->capture, "run",
		       json_pack("{s:o}", "folder", json_text(session->catalog.folder)));
	if (options->n_ranks)
		capture_record(session->capture, "run",
			       json_pack("{s:I, s:I}", "rank", (json_int_t)options->rank,
					 "world_size", (json_int_t)options->n_ranks));
	auto_free char *script = options->is_module ? NULL : realpath(options->target, NULL);
	if (script)
		catalog_add_source(&session->catalog, script);

	if (session->state == SESSION_STARTING) {
		session->state = SESSION_RUNNING;
		session->deadline_ms = 0;
	}
	session_reply(session,
		      json_pack("{s:s, s:I}", "do", "continue", "seed", (json_int_t)options->seed));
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
		crash_record_on_device(&session->catalog,
				       in_launch ? session->real_pass.call : NULL,
				       in_launch ? now.kernel : function, fault);
		return;
	}
	auto_free char *where = session_activity_in_words(&now);
	session_note_trouble(session, error_format("the device faulted (%s%s%s) %s", fault,
						   *function ? " in " : "", function, where));
}

struct error *session_create(const struct session_options *options, struct session **ret)
{
	TRY(folder_check(options->capture.path));
	struct session *session = xcalloc(1, sizeof(*session));
	session->options = options;
	session->dynamo = options->check_dynamo ? dynamo_check_create() : NULL;
	struct debugger_listener listener = { session, session_on_attached, session_on_stopped,
					      session_on_faulted };
	int fd = -1;
	struct error *err = debugger_create(options->debugger, &listener, &session->debugger);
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

// Returns the child's wait status.
static int session_kill(struct session *session)
{
	int status = 0;
	if (session->child) {
		if (session->traced && link_is_open(&session->agent))
			kill(session->traced, SIGKILL);
		kill(session->child, SIGKILL);
	}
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
	examination_destroy(session->examination);
	real_pass_deinit(&session->real_pass);
	dynamo_check_destroy(session->dynamo);
	catalog_deinit(&session->catalog);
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

static char *describe_exit(int status)
{
	if (WIFSIGNALED(status))
		return xasprintf("was killed by signal %d (%s)", WTERMSIG(status),
				 strsignal(WTERMSIG(status)));
	return xasprintf("exited with status %d", WEXITSTATUS(status));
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
	if (session->catalog.crashed)
		return NULL;
	struct session_status now = session_status(session);
	auto_free char *where = session_activity_in_words(&now);
	auto_free char *words = xasprintf("the script %s %s", how, where);
	if (now.activity == ACTIVITY_REAL_PASS && now.kernel && crash_is_fault_signal(status)) {
		crash_record(&session->catalog, session->real_pass.call, now.kernel, words);
		return NULL;
	}
	if (now.activity == ACTIVITY_REAL_PASS || now.activity == ACTIVITY_EXAMINING)
		return error_format("%s", words);
	if (session->catalog.calls_examined || json_object_size(session->catalog.said))
		return NULL;
	if (session->options->calls && session->catalog.n_graphs)
		return error_format(
			"nothing was checked: the script %s before any call that --calls names",
			how);
	if (status != 0 && session->catalog.n_graphs)
		return error_format(
			"nothing was checked: the script %s before a compiled call returned", how);
	if (status != 0)
		return error_format("nothing was compiled: the script %s before it ran a compiled"
				    " graph",
				    how);
	return error_format("nothing was compiled: the script must call a function or module that"
			    " torch.compile compiles with Inductor, in its own process");
}

static struct error *start_second_run(struct session *session, int first_status)
{
	int fd;
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	TRY(script_start(session->options, nothing, &session->child, &fd));
	link_init(&session->agent, fd);
	buffer_deinit(&session->received);
	session->traced = 0;
	session->second_run = true;
	session->first_status = first_status;
	return NULL;
}

static void finish_dynamo_check(struct session *session)
{
	if (session->trouble)
		return;
	if (session->second_run) {
		dynamo_check_judge(session->dynamo, &session->catalog);
		return;
	}
	auto_json json_t *report = capture_report(session->capture);
	if (!json_array_size(field(report, "findings")))
		catalog_unchecked(
			&session->catalog, NULL, "whether Dynamo captured the script correctly",
			"eager here means the captured graph, run eagerly; add --check-dynamo");
}

static void session_end(struct session *session, int status)
{
	if (!session->trouble && !session->second_run)
		session->trouble = judge_exit(session, status);
	session_kill(session);
	console_drain(&session->console);
	if (session->dynamo && !session->trouble && !session->second_run) {
		session->trouble = start_second_run(session, status);
		if (!session->trouble)
			return;
	}
	session->state = SESSION_ENDED;
	if (!session->capture)
		return;
	finish_dynamo_check(session);
	if (session->options->calls)
		catalog_unchecked(&session->catalog, NULL, "the other calls",
				  "--calls leaves them out");
	console_save(&session->console, session->capture);
	status = session->second_run ? session->first_status : status;
	const struct catalog *catalog = &session->catalog;
	capture_record(session->capture, "run",
		       json_pack("{s:b, s:o, s:o?, s:o?, s:I, s:I, s:I}", "complete", true,
				 "trouble", json_text(session_trouble(session)), "script_status",
				 WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : NULL,
				 "script_signal",
				 WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : NULL,
				 "calls_checked_at_outputs", (json_int_t)catalog->calls_checked,
				 "calls_skipped", (json_int_t)catalog->calls_skipped,
				 "calls_replayed", (json_int_t)catalog->calls_replayed));
	session->report = capture_save_report(session->capture);
	session_note_trouble(session, capture_take_error(session->capture));
}

int session_pollfds(const struct session *session, struct pollfd *fds)
{
	fds[0] = link_pollfd(&session->agent);
	fds[1] = session->debugger ? debugger_pollfd(session->debugger)
				   : (struct pollfd){ .fd = -1 };
	fds[2] = console_pollfd(&session->console);
	return link_is_open(&session->agent) || session->trouble ? TICK_MS : LAST_TICK_MS;
}

static struct error *session_advance(struct session *session)
{
	console_read(&session->console);
	TRY(link_read_lines(&session->agent, &session->received, session_handle_event, session));
	if (session->debugger)
		TRY(debugger_dispatch(session->debugger));
	if (session->capture)
		TRY(capture_take_error(session->capture));
	if (!session->deadline_ms || clock_ms() <= session->deadline_ms)
		return NULL;
	if (session->state == SESSION_STOPPING)
		return error_format("the script did not stop");
	return error_format("the debugger %s does not answer; is it gdb or cuda-gdb?",
			    debugger_path(session->debugger));
}

void session_dispatch(struct session *session)
{
	if (session->state == SESSION_ENDED)
		return;
	int status;
	bool exited = waitpid(session->child, &status, WNOHANG) == session->child;
	if (exited)
		session->child = 0;
	struct error *err = session_advance(session);
	if (exited) {
		// Whatever failed, it was for want of the script.
		error_destroy(err);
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
	else if (session->child)
		kill(session->child, held ? SIGSTOP : SIGCONT);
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

void session_interrupt(struct session *session, int signal)
{
	if (session->state == SESSION_ENDED)
		return;
	if (session->state == SESSION_STOPPING) {
		session->deadline_ms = 1;
		return;
	}
	struct session_status now = session_status(session);
	auto_free char *where = session_activity_in_words(&now);
	session_note_trouble(session, error_format("interrupted %s", where));
	session->state = SESSION_STOPPING;
	session->deadline_ms = clock_ms() + GRACE_MS;
	session_hold(session, false);
	if (signal)
		kill(session->child, signal);
	// The agent stands down when its socket closes.
	link_deinit(&session->agent);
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
