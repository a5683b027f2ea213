#include "rerun/rerun.h"

#include "process/helper.h"
#include "process/remote.h"
#include "shim.h"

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
	char *python;
	char *debugger;
	struct helper child;
	struct error *ending;

	// For a C++ kernel.
	struct stepper *stepper;
	uint64_t marker;
	uint64_t trap;
	bool agent_waits; // for the debugger to be armed

	// For a Triton kernel: what its probe found, and then the stepping.
	json_t *found;
	struct locals probed;
	struct locals shown; // borrows the first few of those
	struct device *device;
};

// Returns the child's wait status.
static int rerun_kill(struct rerun *rerun)
{
	helper_kill(&rerun->child);
	stepper_destroy(take(rerun->stepper));
	return helper_reap(&rerun->child);
}

static void take_ready(struct rerun *rerun, const json_t *message)
{
	rerun->trap = (uint64_t)field_integer(message, "trap", 0);
	rerun->status.stored = field_flag(message, "watched");
	rerun->status.value = strtod(field_string(message, "value"), NULL);
	rerun->agent_waits = true;
	stepper_attach(rerun->stepper, rerun->child.traced, rerun->marker,
		       field_string(message, "library"));
}

// The end of a rerun is an error like any other, since either way there is a sentence to show.
static struct error *on_message(void *context, const char *event, json_t *message)
{
	struct rerun *rerun = context;
	if (strcmp(event, "hello") == 0) {
		rerun->marker = (uint64_t)field_integer(message, "marker", 0);
		helper_reply(&rerun->child, json_pack("{s:s}", "do", "rerun"));
	} else if (strcmp(event, "orders") == 0) {
		rerun->status.state = RERUN_BUILDING;
		helper_reply(&rerun->child, json_incref(rerun->orders));
	} else if (strcmp(event, "built") == 0) {
		rerun->status.state = RERUN_SEEKING;
		helper_reply(&rerun->child, json_object());
	} else if (strcmp(event, "ready") == 0 && rerun->stepper) {
		take_ready(rerun, message);
	} else if (strcmp(event, "located") == 0 && !rerun->found) {
		rerun->found = json_incref(message);
	} else if (strcmp(event, "never") == 0) {
		return error_format("no iteration of the kernel gives this element");
	} else {
		return error_format("the kernel has run to its end");
	}
	return NULL;
}

const char *rerun_python(const json_t *report, const char *named)
{
	const char *recorded = field_string(report, "python");
	return named || access(recorded, X_OK) < 0 ? named : recorded;
}

struct error *rerun_create(const struct rerun_target *target, const char *python,
			   const char *debugger, struct rerun **ret)
{
	struct rerun *rerun = xcalloc(1, sizeof(*rerun));
	rerun->report = json_incref(target->report);
	rerun->python = python ? xstrdup(python) : NULL;
	rerun->debugger = debugger ? xstrdup(debugger) : NULL;
	rerun->status.listing = &rerun->listing;
	rerun->child = (struct helper){ .on_message = on_message, .context = rerun };
	struct error *err =
		listing_init(&rerun->listing, target->capture, target->report, target->tensor);
	if (!err)
		err = orders_make(target, &rerun->listing, &rerun->orders);
	if (!err && !field(rerun->orders, "triton"))
		err = stepper_create(debugger, &rerun->listing, &rerun->stepper);
	if (!err)
		err = helper_start(&rerun->child, python);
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
	device_destroy(rerun->device);
	locals_deinit(&rerun->probed);
	listing_deinit(&rerun->listing);
	json_decref(rerun->found);
	json_decref(rerun->orders);
	json_decref(rerun->report);
	error_destroy(rerun->ending);
	free(rerun->python);
	free(rerun->debugger);
	free(rerun);
}

static void enter_block(struct rerun *rerun)
{
	const json_t *found = rerun->found;
	rerun_kill(rerun);
	locals_init_probed(&rerun->probed, field(found, "variables"), &rerun->listing,
			   (size_t)field_integer(found, "line", 0));
	rerun->status.state = RERUN_INSIDE;
	rerun->status.stored = field(field(found, "way"), "buffer") != NULL;
	rerun->status.lane = -1;
	rerun->status.block = field(found, "block");
	rerun->status.value = strtod(field_string(found, "value"), NULL);
	rerun->status.device = rerun->device =
		device_create(rerun->orders, found, rerun->python, rerun->debugger);
}

static struct error *advance_stepper(struct rerun *rerun)
{
	TRY(stepper_dispatch(rerun->stepper));
	struct stepper_view view = stepper_view(rerun->stepper);
	if (rerun->agent_waits && view.armed) {
		rerun->agent_waits = false;
		helper_reply(&rerun->child, json_object());
	}
	if (view.stopped && rerun->status.state == RERUN_SEEKING) {
		struct shim_trap trap;
		TRY(remote_read(rerun->child.traced, rerun->trap, &trap, sizeof(trap)));
		rerun->status.lane = trap.lane;
		rerun->status.state = RERUN_INSIDE;
	}
	return NULL;
}

static struct error *rerun_advance(struct rerun *rerun)
{
	TRY(helper_dispatch(&rerun->child));
	if (rerun->found) {
		enter_block(rerun);
		return NULL;
	}
	if (rerun->stepper)
		TRY(advance_stepper(rerun));
	if (helper_is_listening(&rerun->child))
		return NULL;
	int status = rerun_kill(rerun);
	return WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL
		       ? error_format("the kernel died: %s", strsignal(WTERMSIG(status)))
		       : error_format("the interpreter ended early; is it Python?");
}

static void rerun_end(struct rerun *rerun, struct error *why)
{
	rerun_kill(rerun);
	rerun->ending = why;
	rerun->status.ending = why->message;
	rerun->status.state = RERUN_ENDED;
}

bool rerun_is_running(const struct rerun *rerun)
{
	return rerun->device ? device_view(rerun->device).state != DEVICE_ENDED
			     : rerun->status.state != RERUN_ENDED;
}

int rerun_pollfds(const struct rerun *rerun, struct pollfd *fds)
{
	fds[0] = helper_pollfd(&rerun->child);
	fds[1] = rerun->stepper ? stepper_pollfd(rerun->stepper) : (struct pollfd){ .fd = -1 };
	if (rerun->device)
		device_pollfds(rerun->device, fds);
	return rerun_is_running(rerun) ? TICK_MS : -1;
}

void rerun_dispatch(struct rerun *rerun)
{
	struct error *err = NULL;
	if (rerun->device)
		device_dispatch(rerun->device);
	else if (rerun_is_running(rerun))
		err = rerun_advance(rerun);
	if (err)
		rerun_end(rerun, err);
}

struct rerun_status rerun_status(const struct rerun *rerun)
{
	return rerun->status;
}

// While the block is stepped, the probe's temporaries appear as their lines are passed.
struct stepper_view rerun_view(struct rerun *rerun)
{
	if (!rerun->device)
		return stepper_view(rerun->stepper);
	struct device_view device = device_view(rerun->device);
	bool stepping = device.line && device.line <= rerun->listing.lines.count &&
			device.state != DEVICE_ENDED;
	rerun->shown = rerun->probed;
	while (stepping && rerun->shown.count &&
	       rerun->shown.items[rerun->shown.count - 1].origin &&
	       rerun->shown.items[rerun->shown.count - 1].origin >=
		       &rerun->listing.about[device.line - 1])
		rerun->shown.count--;
	return (struct stepper_view){
		.stopped = device.state != DEVICE_BUSY,
		.can_step = device.state == DEVICE_STOPPED || device.state == DEVICE_BUSY,
		.line = stepping ? device.line : (size_t)field_integer(rerun->found, "line", 0),
		.at_element = !stepping,
		.locals = &rerun->shown,
		.console = device.console,
		.note = device.note,
	};
}

void rerun_next_line(struct rerun *rerun)
{
	if (rerun->device)
		device_next_line(rerun->device);
	else
		stepper_next_line(rerun->stepper);
}

void rerun_continue(struct rerun *rerun)
{
	if (rerun->device)
		device_command(rerun->device, "continue");
	else
		stepper_continue(rerun->stepper);
}

void rerun_command(struct rerun *rerun, const char *command)
{
	if (rerun->device)
		device_command(rerun->device, command);
	else
		stepper_command(rerun->stepper, command);
}

void rerun_interrupt(struct rerun *rerun)
{
	if (rerun->device)
		device_end(rerun->device, "interrupted");
	else if (rerun_is_running(rerun))
		rerun_end(rerun, error_format("interrupted"));
}
