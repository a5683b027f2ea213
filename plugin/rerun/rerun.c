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
	const struct report *report;
	struct listing listing;
	struct arena *arena; // of the orders
	struct rerun_orders orders;
	char *python;
	struct interpreter interpreter;
	char *debugger;
	struct helper helper;
	struct error *ending;

	// For a C++ kernel.
	struct stepper *stepper;
	uint64_t trap;

	// For a Triton kernel: what its probe found, and then the stepping.
	struct arena *found_arena; // NULL until it is found
	struct located_message found;
	struct locals probed;
	struct locals shown; // borrows the first few of those
	struct device *device;
};

// Returns the helper's wait status.
static int rerun_kill(struct rerun *rerun)
{
	helper_kill(&rerun->helper);
	stepper_destroy(take(rerun->stepper));
	return helper_reap(&rerun->helper);
}

// The reply waits until the debugger is armed.
static void take_ready(struct rerun *rerun, const struct ready_message *ready)
{
	rerun->trap = (uint64_t)ready->trap;
	rerun->status.stored = ready->watched;
	rerun->status.value = strtod(ready->value, NULL);
	channel_hold(&rerun->helper.channel, NULL);
	stepper_attach(rerun->stepper, rerun->helper.traced, rerun->helper.marker, ready->library);
}

// The end of a rerun is an error like any other, since either way there is a sentence to show.
static struct error *on_message(void *context, const struct message *message)
{
	struct rerun *rerun = context;
	if (message->event == EVENT_RERUN) {
		rerun->status.state = RERUN_BUILDING;
		channel_reply(&rerun->helper.channel, &(union reply){ .rerun = rerun->orders });
	} else if (message->event == EVENT_BUILT) {
		rerun->status.state = RERUN_SEEKING;
		channel_reply(&rerun->helper.channel, NULL);
	} else if (message->event == EVENT_READY && rerun->stepper) {
		take_ready(rerun, &message->ready);
	} else if (message->event == EVENT_LOCATED && !rerun->found_arena) {
		rerun->found_arena = arena_hold(message->arena);
		rerun->found = message->located;
	} else if (message->event == EVENT_NEVER) {
		return error_format("no iteration of the kernel gives this element");
	} else if (message->event == EVENT_FINISHED) {
		return error_format("the kernel has run to its end");
	} else {
		return message_out_of_turn(message);
	}
	return NULL;
}

const char *rerun_python(const struct report *report, const char *named)
{
	const char *recorded = report ? report->run.python : "";
	return named || access(recorded, X_OK) < 0 ? named : recorded;
}

struct error *rerun_create(const struct rerun_target *target, const char *python,
			   const char *debugger, struct rerun **ret)
{
	struct rerun *rerun = xcalloc(1, sizeof(*rerun));
	rerun->report = report_hold(target->report);
	rerun->arena = arena_create(NULL);
	rerun->python = python ? xstrdup(python) : NULL;
	rerun->interpreter = (struct interpreter){ rerun->python, target->report->run.virtual_gpu };
	rerun->debugger = debugger ? xstrdup(debugger) : NULL;
	rerun->status.listing = &rerun->listing;
	rerun->helper = (struct helper){ .on_message = on_message, .context = rerun };
	struct error *err = listing_init(&rerun->listing, target->capture, target->report,
					 target->tensor->place.call, target->tensor->launch);
	if (!err)
		err = orders_make(target, &rerun->listing, rerun->arena, &rerun->orders);
	if (!err && !rerun->orders.triton)
		err = stepper_create(debugger, &rerun->listing, &rerun->stepper);
	if (!err)
		err = orders_start_helper(&rerun->helper, rerun->interpreter);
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
	arena_release(rerun->found_arena);
	arena_release(rerun->arena);
	report_release(rerun->report);
	error_destroy(rerun->ending);
	free(rerun->python);
	free(rerun->debugger);
	free(rerun);
}

static void enter_block(struct rerun *rerun)
{
	const struct located_message *found = &rerun->found;
	rerun_kill(rerun);
	locals_init_probed(&rerun->probed, found, &rerun->listing);
	rerun->status.state = RERUN_INSIDE;
	rerun->status.stored = found->way.buffer != NULL;
	rerun->status.lane = -1;
	rerun->status.block = &found->block;
	rerun->status.value = strtod(found->value, NULL);
	rerun->status.device = rerun->device =
		device_create(&rerun->orders, found, rerun->interpreter, rerun->debugger);
}

static struct error *advance_stepper(struct rerun *rerun)
{
	TRY(stepper_dispatch(rerun->stepper));
	struct stepper_view view = stepper_view(rerun->stepper);
	if (view.armed)
		channel_send_held(&rerun->helper.channel);
	if (view.stopped && rerun->status.state == RERUN_SEEKING) {
		struct shim_trap trap;
		TRY(remote_read(rerun->helper.traced, rerun->trap, &trap, sizeof(trap)));
		rerun->status.lane = trap.lane;
		rerun->status.state = RERUN_INSIDE;
	}
	return NULL;
}

static struct error *rerun_advance(struct rerun *rerun)
{
	TRY(helper_dispatch(&rerun->helper));
	if (rerun->found_arena) {
		enter_block(rerun);
		return NULL;
	}
	if (rerun->stepper)
		TRY(advance_stepper(rerun));
	if (helper_is_listening(&rerun->helper))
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
	fds[0] = helper_pollfd(&rerun->helper);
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
		.line = stepping ? device.line : (size_t)rerun->found.line,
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
