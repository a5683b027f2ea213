#include "session/state.h"

#include "capture/replace.h"
#include "examine/unchecked.h"
#include "process/entrance.h"
#include "util/clock.h"
#include "util/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
	// A keeper's exit wakes no descriptor, though the script's socket closes shortly before.
	TICK_MS = 100,
	LAST_TICK_MS = 5,
	// For the script's workers to end after it.
	LINGER_MS = 3000,
};

void session_note_trouble(struct session *session, struct error *error)
{
	tracee_note_trouble(&session->observed, error);
}

struct error *session_start_script(struct session *session, int streams)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_errno("cannot make a pipe for the script's keeper");
	session->ending = ends[0];
	auto_close int theirs = ends[1];
	int fd;
	TRY(script_start(session->options, streams, theirs, &session->keeper, &fd));
	channel_init(&session->script->channel, fd);
	return NULL;
}

void session_signal(const struct session *session, int signal)
{
	if (session->keeper)
		kill(session->keeper, signal == SIGKILL ? KEEPER_SIGNAL : signal);
}

// Whether the script has just ended. Its `status` is then known.
static bool session_reap(struct session *session, int flags)
{
	struct tracee *script = session->script;
	int status;
	if (session->keeper &&
	    TEMP_FAILURE_RETRY(waitpid(session->keeper, &status, flags)) == session->keeper)
		session->keeper = 0;
	else
		status = -1;
	if (session->ending < 0)
		return false;
	if (read(session->ending, &script->status, sizeof(script->status)) <= 0)
		script->status = status;
	if (script->status != -1)
		close(take_fd(&session->ending));
	return script->status != -1;
}

void session_end_keeper(struct session *session, int signal)
{
	session_signal(session, signal);
	session_reap(session, 0);
}

// A traced process is not the keeper's to reap until its tracer has let go.
static void session_kill(struct session *session)
{
	session_signal(session, SIGKILL);
	tracee_drop(session->script);
	foreach_child (child, session)
		debugger_destroy(take(child->debugger));
	session_end_keeper(session, SIGKILL);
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
	session->ending = session->entrance = -1;
	session->timeout_ms =
		options->timeout > 0 ? clock_ms() + (int64_t)(options->timeout * 1000) : 0;
	session->dynamo = options->check_dynamo ? dynamo_check_create() : NULL;
	tracee_init(&session->observed, session, TASK_OBSERVE);
	tracee_init(&session->uncompiled, session, TASK_RUN_EAGERLY);
	session->script = &session->observed;
	console_init(&session->console);
	auto_close int terminal = -1;
	struct error *err =
		descendants_init(&session->descendants, leave_open, &session->observed.graphs);
	if (!err)
		err = entrance_open(session->descendants.address, &session->entrance);
	if (!err && options->own_terminal)
		err = console_open(&session->console, &terminal);
	if (!err)
		err = tracee_start_debugger(session->script);
	if (!err)
		err = session_start_script(session, terminal);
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
	session_kill(session);
	struct capture *capture = session_capture(session);
	while (session->observed.next) {
		auto_free struct tracee *child = session->observed.next;
		session->observed.next = child->next;
		tracee_deinit(child);
	}
	tracee_deinit(&session->observed);
	tracee_deinit(&session->uncompiled);
	capture_destroy(capture);
	dynamo_check_destroy(session->dynamo);
	close_pointer(&session->ending);
	close_pointer(&session->entrance);
	descendants_deinit(&session->descendants);
	lines_deinit(&session->pauses.breakpoints);
	console_deinit(&session->console);
	report_release(session->report);
	free(session);
}

struct pollfds {
	struct pollfd *items;
	size_t count;
};

// poll() refuses more entries than a process may have descriptors, even unused ones.
static void add_fd(struct pollfds *all, struct pollfd fd)
{
	if (fd.fd >= 0)
		*list_add(*all) = fd;
}

static void add_tracee(struct pollfds *all, const struct tracee *tracee)
{
	add_fd(all, helper_pollfd(&tracee->crash_site.search));
	// Nothing is read from one that has failed.
	if (tracee->failure)
		return;
	add_fd(all, link_pollfd(&tracee->channel.link));
	if (tracee->debugger)
		add_fd(all, debugger_pollfd(tracee->debugger));
}

void session_poll(const struct session *session, struct pollfd *fds, size_t count, int most_ms)
{
	struct pollfds all = { 0 };
	for (size_t i = 0; i < count; i++)
		*list_add(all) = (struct pollfd){ fds[i].fd, fds[i].events, 0 };
	if (session && session->state != SESSION_ENDED) {
		foreach_tracee (tracee, session)
			add_tracee(&all, tracee);
		add_tracee(&all, &session->uncompiled);
		add_fd(&all, console_pollfd(&session->console));
		add_fd(&all, (struct pollfd){ session->entrance, POLLIN, 0 });
		const struct tracee *script = session->script;
		bool is_ending = !link_is_open(&script->channel.link) && !script->gone &&
				 !session->observed.trouble;
		int tick = is_ending ? LAST_TICK_MS : TICK_MS;
		most_ms = most_ms < 0 ? tick : MIN(most_ms, tick);
	}
	poll(all.items, all.count, most_ms);
	for (size_t i = 0; i < count; i++)
		fds[i].revents = all.items[i].revents;
	free(all.items);
}

static void look_at_descendants(struct session *session, bool now)
{
	if (session_capture(session) && !session_is_second_run(session))
		descendants_look(&session->descendants, session->keeper, now);
}

static struct error *session_advance(struct session *session)
{
	TRY(tracee_dispatch(session->script));
	look_at_descendants(session, false);
	if (session_capture(session)) {
		session_note_earlier(session, false);
		TRY(capture_take_error(session_capture(session)));
	}
	session_watch_clock(session);
	if (session->deadline_ms && clock_ms() > session->deadline_ms)
		return error_format("the script did not stop");
	return NULL;
}

static struct error *follow_script(struct session *session)
{
	bool exited = session_reap(session, WNOHANG);
	struct error *err = session_advance(session);
	if (!exited)
		return err;
	// Whatever failed after an exit, it was for want of the script.
	error_destroy(err);
	tracee_drop(session->script);
	session->linger_ms = clock_ms() + LINGER_MS;
	look_at_descendants(session, true);
	return NULL;
}

static bool session_lingers(struct session *session)
{
	session_reap(session, WNOHANG);
	if (!session->keeper || session->observed.trouble || session_is_second_run(session))
		return false;
	bool over = clock_ms() > session->linger_ms;
	look_at_descendants(session, over);
	return !over && (children_linger(session) || descendants_linger(&session->descendants));
}

void session_dispatch(struct session *session)
{
	if (session->state == SESSION_ENDED)
		return;
	console_read(&session->console);
	if (session->winding_up) {
		session_wind_up(session);
		return;
	}
	struct error *err = children_dispatch(session);
	if (!err && !session->linger_ms)
		err = follow_script(session);
	session_review_pauses(session);
	if (err) {
		session_note_trouble(session, err);
		session_kill(session);
	}
	if (err || (session->linger_ms && !session_lingers(session)))
		session_end(session);
}

void session_review_pauses(struct session *session)
{
	if (session->state != SESSION_RUNNING && session->state != SESSION_PAUSED)
		return;
	const struct tracee *shown = session->paused;
	if (shown && shown->paused && !shown->gone)
		return;
	// They take turns, so that one that pauses at every kernel does not starve the others.
	session->paused = NULL;
	bool is_after = false;
	foreach_tracee (tracee, session) {
		if (tracee->paused && !tracee->gone && (!session->paused || is_after)) {
			session->paused = tracee;
			is_after = false;
		}
		is_after |= tracee == shown;
	}
	session->state = session->paused ? SESSION_PAUSED : SESSION_RUNNING;
}

void session_run_to(struct session *session, enum session_goal goal)
{
	session->pauses.goal = goal;
	if (session->state != SESSION_PAUSED)
		return;
	bool is_stepping = goal == GOAL_KERNEL || goal == GOAL_CALL;
	foreach_tracee (tracee, session)
		if (tracee == session->paused ||
		    (tracee->paused && !is_stepping && !tracee->pause.reason)) {
			tracee->paused = false;
			channel_send_held(&tracee->channel);
		}
	session_review_pauses(session);
}

void session_set_breakpoints(struct session *session, const struct lines *breakpoints)
{
	lines_deinit(&session->pauses.breakpoints);
	foreach (name, *breakpoints)
		*list_add(session->pauses.breakpoints) = xstrdup(*name);
}

void session_hold(struct session *session, bool held)
{
	session->held = held;
	tracee_hold(session->script, held);
	foreach_child (child, session)
		if (child->debugger)
			tracee_hold(child, held);
}

bool session_ask_debugger(struct session *session, const char *command)
{
	struct tracee *tracee = session_focus(session);
	if (!tracee->debugger || !debugger_ask(tracee->debugger, command))
		return false;
	session->asked = tracee;
	return true;
}

char *session_take_answer(struct session *session)
{
	struct debugger *debugger = session->asked ? session->asked->debugger : NULL;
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

const char *session_trouble(const struct session *session)
{
	return session->observed.trouble ? session->observed.trouble->message : NULL;
}
