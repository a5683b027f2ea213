#include "session/state.h"

#include "capture/folder.h"
#include "session/script.h"
#include "util/clock.h"

#include <errno.h>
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

struct error *session_create(const struct session_options *options, struct session **ret)
{
	TRY(folder_check(options->capture.path));
	struct session *session = xcalloc(1, sizeof(*session));
	session->options = options;
	session->dynamo = options->check_dynamo ? dynamo_check_create() : NULL;
	struct debugger_listener listener = { session, session_on_attached, session_on_stopped };
	int fd = -1;
	struct error *err = debugger_create(options->debugger, &listener, &session->debugger);
	if (!err)
		err = script_start(options, false, &session->child, &fd);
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
	json_decref(session->hello);
	json_decref(session->report);
	error_destroy(session->trouble);
	free(session);
}

struct session_status session_status(const struct session *session)
{
	struct session_status status = session->position;
	status.state = session->state;
	status.activity = session->compiling ? ACTIVITY_COMPILING : ACTIVITY_SCRIPT;
	if (session->second_run) {
		status.activity = ACTIVITY_SECOND_RUN;
		return status;
	}
	if (session->real_pass.running) {
		status.activity = ACTIVITY_REAL_PASS;
		status.launch = session->real_pass.launch;
	} else if (session->examination) {
		status.activity = ACTIVITY_EXAMINING;
	} else {
		return status;
	}
	auto_json json_t *call = json_pack("{s:I, s:b}", "graph", (json_int_t)status.graph,
					   "backward", status.backward);
	const struct phase *phase = catalog_find(&session->catalog, call);
	status.kernel = phase ? phase_kernel(phase, status.launch) : NULL;
	return status;
}

static char *describe_activity(const struct session_status *status)
{
	switch (status->activity) {
	case ACTIVITY_SCRIPT:
		return xstrdup("outside compiled code");
	case ACTIVITY_COMPILING:
		return xstrdup("while compiling");
	case ACTIVITY_SECOND_RUN:
		return xstrdup("in the run with compilation off");
	case ACTIVITY_REAL_PASS:
	case ACTIVITY_EXAMINING:
		break;
	}
	return xasprintf("%s %s%sgraph %lld, call %lld",
			 status->activity == ACTIVITY_EXAMINING ? "while diverge examined" : "in",
			 status->kernel ? status->kernel : "", status->kernel ? " of " : "",
			 (long long)status->graph, (long long)status->call);
}

static char *describe_exit(int status)
{
	if (WIFSIGNALED(status))
		return xasprintf("was killed by signal %d (%s)", WTERMSIG(status),
				 strsignal(WTERMSIG(status)));
	return xasprintf("exited with status %d", WEXITSTATUS(status));
}

static bool is_fault_signal(int status)
{
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT;
}

static void record_crash(struct session *session, const char *kernel, const char *summary)
{
	json_t *place = catalog_place(&session->catalog, session->real_pass.call, -1);
	json_t *finding = json_pack("{s:s, s:s, s:s}", "verdict", "crash", "summary", summary,
				    "kernel", kernel);
	fields_copy(finding, place, (const char *const[]){ "graph", "call", "phase", NULL });
	json_decref(place);
	capture_record(session->capture, "finding", finding);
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
	struct session_status now = session_status(session);
	auto_free char *where = describe_activity(&now);
	auto_free char *words = xasprintf("the script %s %s", how, where);
	if (now.activity == ACTIVITY_REAL_PASS && now.kernel && is_fault_signal(status)) {
		record_crash(session, now.kernel, words);
		return NULL;
	}
	if (now.activity == ACTIVITY_REAL_PASS || now.activity == ACTIVITY_EXAMINING)
		return error_format("%s", words);
	if (session->catalog.calls_examined || json_object_size(session->catalog.said))
		return NULL;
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
	TRY(script_start(session->options, true, &session->child, &fd));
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
	if (session->dynamo && !session->trouble && !session->second_run) {
		session->trouble = start_second_run(session, status);
		if (!session->trouble)
			return;
	}
	session->state = SESSION_ENDED;
	if (!session->capture)
		return;
	finish_dynamo_check(session);
	status = session->second_run ? session->first_status : status;
	const struct catalog *catalog = &session->catalog;
	capture_record(session->capture, "run",
		       json_pack("{s:b, s:o, s:o?, s:o?, s:I, s:I}", "complete", true, "trouble",
				 json_text(session_trouble(session)), "script_status",
				 WIFEXITED(status) ? json_integer(WEXITSTATUS(status)) : NULL,
				 "script_signal",
				 WIFSIGNALED(status) ? json_integer(WTERMSIG(status)) : NULL,
				 "calls_checked_at_outputs", (json_int_t)catalog->calls_checked,
				 "calls_skipped", (json_int_t)catalog->calls_skipped));
	session->report = capture_save_report(session->capture);
	session_note_trouble(session, capture_take_error(session->capture));
}

int session_pollfds(const struct session *session, struct pollfd *fds)
{
	fds[0] = link_pollfd(&session->agent);
	fds[1] = session->debugger ? debugger_pollfd(session->debugger)
				   : (struct pollfd){ .fd = -1 };
	return link_is_open(&session->agent) || session->trouble ? TICK_MS : LAST_TICK_MS;
}

static struct error *session_read_agent(struct session *session)
{
	struct buffer *received = &session->received;
	size_t searched = received->length;
	link_exchange(&session->agent, received);
	while (searched < received->length) {
		const char *end =
			memchr(received->data + searched, '\n', received->length - searched);
		if (!end)
			break;
		size_t length = (size_t)(end - received->data);
		TRY(session_handle_event(session, received->data, length));
		buffer_drop(received, length + 1);
		searched = 0;
	}
	return NULL;
}

static struct error *session_advance(struct session *session)
{
	TRY(session_read_agent(session));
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

void session_pause(struct session *session)
{
	session->pausing = true;
}

static void session_go_on(struct session *session, bool pausing)
{
	session->pausing = pausing;
	if (session->state == SESSION_PAUSED) {
		session->state = SESSION_RUNNING;
		session_reply(session, NULL);
	}
}

void session_step(struct session *session)
{
	session_go_on(session, true);
}

void session_resume(struct session *session)
{
	session_go_on(session, false);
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
	auto_free char *where = describe_activity(&now);
	session_note_trouble(session, error_format("interrupted %s", where));
	session->state = SESSION_STOPPING;
	session->deadline_ms = clock_ms() + GRACE_MS;
	if (signal)
		kill(session->child, signal);
	// The agent stands down when its socket closes.
	link_deinit(&session->agent);
}

const json_t *session_report(const struct session *session)
{
	return session->report;
}

const char *session_trouble(const struct session *session)
{
	return session->trouble ? session->trouble->message : NULL;
}
