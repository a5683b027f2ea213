#include "rerun/rerun.h"

#include "session/remote.h"
#include "session/script.h"
#include "shim.h"
#include "util/link.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum {
	TICK_MS = 100,
};

struct rerun {
	struct rerun_status status;
	json_t *report;
	struct listing listing;
	json_t *orders;
	pid_t child;
	pid_t traced;
	uint64_t marker;
	uint64_t trap;
	struct link agent;
	struct buffer received;
	bool agent_waits; // for the debugger to be armed
	struct error *ending;
};

// Returns the child's wait status.
static int rerun_kill(struct rerun *rerun)
{
	int status = 0;
	// The whole group, since the C++ compiler may be running.
	if (rerun->child)
		kill(-rerun->child, SIGKILL);
	stepper_destroy(take(rerun->status.stepper));
	if (rerun->child)
		TEMP_FAILURE_RETRY(waitpid(rerun->child, &status, 0));
	rerun->child = 0;
	link_deinit(&rerun->agent);
	return status;
}

struct error *rerun_create(const struct rerun_target *target, const char *python,
			   const char *debugger, struct rerun **ret)
{
	struct rerun *rerun = xcalloc(1, sizeof(*rerun));
	rerun->report = json_incref(target->report);
	rerun->status.listing = &rerun->listing;
	int fd = -1;
	struct error *err =
		listing_init(&rerun->listing, target->capture, target->report, target->tensor);
	if (!err)
		err = orders_make(target, &rerun->listing, &rerun->orders);
	if (!err)
		err = stepper_create(debugger, &rerun->listing, &rerun->status.stepper);
	if (!err)
		err = script_start_rerun(python, &rerun->child, &fd);
	link_init(&rerun->agent, fd);
	if (err)
		rerun_destroy(rerun);
	else
		*ret = rerun;
	return err;
}

void rerun_destroy(struct rerun *rerun)
{
	if (!rerun)
		return;
	rerun_kill(rerun);
	listing_deinit(&rerun->listing);
	buffer_deinit(&rerun->received);
	json_decref(rerun->orders);
	json_decref(rerun->report);
	error_destroy(rerun->ending);
	free(rerun);
}

// Consumes `request`.
static void reply(struct rerun *rerun, json_t *request)
{
	auto_free char *text = json_dumps(request, JSON_COMPACT);
	json_decref(request);
	link_send(&rerun->agent, text, strlen(text));
	link_send(&rerun->agent, "\n", 1);
}

// The end of a rerun is an error like any other, since either way there is a sentence to show.
static struct error *handle_event(void *context, const char *line, size_t length)
{
	struct rerun *rerun = context;
	auto_json json_t *message = json_loadb(line, length, 0, NULL);
	const char *event = field_string(message, "event");
	if (strcmp(event, "starting") == 0) {
		reply(rerun, json_pack("{s:i}", "tracer", (int)getpid()));
	} else if (strcmp(event, "hello") == 0) {
		rerun->traced = (pid_t)field_integer(message, "pid", 0);
		rerun->marker = (uint64_t)field_integer(message, "marker", 0);
		reply(rerun, json_pack("{s:s}", "do", "rerun"));
	} else if (strcmp(event, "orders") == 0) {
		rerun->status.state = RERUN_BUILDING;
		reply(rerun, take(rerun->orders));
	} else if (strcmp(event, "built") == 0) {
		rerun->status.state = RERUN_SEEKING;
		reply(rerun, json_object());
	} else if (strcmp(event, "ready") == 0) {
		rerun->trap = (uint64_t)field_integer(message, "trap", 0);
		rerun->status.stored = field_flag(message, "watched");
		rerun->status.value = strtod(field_string(message, "value"), NULL);
		rerun->agent_waits = true;
		stepper_attach(rerun->status.stepper, rerun->traced, rerun->marker,
			       field_string(message, "library"));
	} else if (strcmp(event, "never") == 0) {
		return error_format("no iteration of the kernel gives this element");
	} else if (strcmp(event, "finished") == 0) {
		return error_format("the kernel has run to its end");
	} else {
		return error_format("%s", field_string(message, "message"));
	}
	return NULL;
}

static struct error *rerun_advance(struct rerun *rerun)
{
	TRY(link_read_lines(&rerun->agent, &rerun->received, handle_event, rerun));
	TRY(stepper_dispatch(rerun->status.stepper));
	struct stepper_view view = stepper_view(rerun->status.stepper);
	if (rerun->agent_waits && view.armed) {
		rerun->agent_waits = false;
		reply(rerun, json_object());
	}
	if (view.stopped && rerun->status.state == RERUN_SEEKING) {
		struct shim_trap trap;
		TRY(remote_read(rerun->traced, rerun->trap, &trap, sizeof(trap)));
		rerun->status.lane = trap.lane;
		rerun->status.state = RERUN_INSIDE;
	}
	return NULL;
}

static void rerun_end(struct rerun *rerun, struct error *why)
{
	rerun_kill(rerun);
	rerun->ending = why;
	rerun->status.ending = why->message;
	rerun->status.state = RERUN_ENDED;
}

int rerun_pollfds(const struct rerun *rerun, struct pollfd *fds)
{
	bool ended = rerun->status.state == RERUN_ENDED;
	fds[0] = link_pollfd(&rerun->agent);
	fds[1] = ended ? (struct pollfd){ .fd = -1 } : stepper_pollfd(rerun->status.stepper);
	return ended ? -1 : TICK_MS;
}

void rerun_dispatch(struct rerun *rerun)
{
	if (rerun->status.state == RERUN_ENDED)
		return;
	struct error *err = rerun_advance(rerun);
	if (!err && !link_is_open(&rerun->agent)) {
		int status = rerun_kill(rerun);
		err = WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL
			      ? error_format("the kernel died: %s", strsignal(WTERMSIG(status)))
			      : error_format("the interpreter ended early; is it Python?");
	}
	if (err)
		rerun_end(rerun, err);
}

struct rerun_status rerun_status(const struct rerun *rerun)
{
	return rerun->status;
}

void rerun_interrupt(struct rerun *rerun)
{
	if (rerun->status.state != RERUN_ENDED)
		rerun_end(rerun, error_format("interrupted"));
}
