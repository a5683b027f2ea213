// Steps into the current op's kernel, at the element that is furthest out.
#include "dap/adapter.h"

#include "report/numbers.h"

static struct error *begin_rerun(struct adapter *adapter, const struct tensor_record *tensor)
{
	const struct walk *walk = &adapter->walk;
	const struct session_options *options = &adapter->config.cli.session;
	if (!tensor)
		return error_format("no kernel was seen to compute it");
	if (adapter->config.is_saved && !field_flag(adapter->config.arguments, "trustCapture"))
		return error_format("that builds and runs code from the capture; if you trust it, "
				    "set \"trustCapture\" in launch.json");
	const struct sides *sides;
	TRY(references_open(&adapter->references, walk->capture, (struct entry){ .tensor = tensor },
			    &sides));
	if (!tensor_count(&sides->compiled))
		return error_format("it has no elements");
	int64_t worst = index_of_worst(sides, tensor);
	struct rerun_target target = { walk->capture, walk->report, tensor, worst / sides->parts };
	TRY(rerun_create(&target, rerun_python(walk->report, options->python), options->debugger,
			 &adapter->inside.rerun));
	auto_free char *at = index_in_words(&sides->compiled, worst);
	auto_free char *text = xasprintf("Running the kernel again, up to element %s of %s.\n", at,
					 tensor->place.op);
	adapter_say(adapter, "console", text);
	return NULL;
}

// The start of a kernel has no op of its own, so it takes the first that the kernel computes.
static const struct tensor_record *tensor_to_enter(const struct walk *walk)
{
	const struct stop *stop = walk_current(walk);
	for (const struct stop *at = stop; at < walk->stops + walk->n_stops; at++)
		if (at->row && at->launch == stop->launch)
			return row_in_kernel(at->row);
	return NULL;
}

struct error *on_step_in(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	TRY(control_need_stop(adapter));
	if (adapter->inside.rerun || !walk_current(&adapter->walk))
		return on_next(adapter, request, arguments);
	struct error *err = begin_rerun(adapter, tensor_to_enter(&adapter->walk));
	if (err)
		return in_editors_words(error_prefix(err, "cannot step into the kernel"));
	adapter->state = ADAPTER_IN_KERNEL;
	wire_respond(&adapter->wire, request, NULL);
	return NULL;
}

void inside_leave(struct adapter *adapter)
{
	if (!adapter->inside.rerun)
		return;
	evaluate_abandon(adapter);
	rerun_destroy(adapter->inside.rerun);
	foreach (step, adapter->inside.steps)
		free(step->command);
	free(adapter->inside.steps.items);
	adapter->inside = (struct inside){ 0 };
}

void inside_send(struct adapter *adapter, struct step step)
{
	*list_add(adapter->inside.steps) = step;
	adapter->inside.continuing = step.kind == STEP_CONTINUE;
	adapter->state = ADAPTER_IN_KERNEL;
}

bool inside_continue(struct adapter *adapter)
{
	struct breakpoint_list list = breakpoints_in_launch(&adapter->breakpoints, &adapter->walk,
							    walk_current(&adapter->walk)->launch);
	// On a device, a line's breakpoint would stop other blocks too.
	if (!list.count || rerun_status(adapter->inside.rerun).block)
		return false;
	inside_send(adapter, (struct step){ STEP_COMMAND, xstrdup("delete") });
	foreach (item, list)
		inside_send(adapter,
			    (struct step){ STEP_COMMAND,
					   xasprintf("break %lld", (long long)item->line) });
	inside_send(adapter, (struct step){ .kind = STEP_CONTINUE });
	return true;
}

static void come_out(struct adapter *adapter, const char *why)
{
	auto_free char *text = xasprintf("Back at the op: %s.\n", why);
	bool continuing = adapter->inside.continuing;
	inside_leave(adapter);
	if (continuing) {
		adapter->state = ADAPTER_RUNNING;
		adapter->pace = PACE_RUN;
		return;
	}
	adapter_say(adapter, "console", text);
	control_announce_stop(adapter, "step", NULL);
}

static void take_next_step(struct inside *inside)
{
	struct step *next = inside->steps.items;
	switch (next->kind) {
	case STEP_LINE:
		rerun_next_line(inside->rerun);
		break;
	case STEP_CONTINUE:
		rerun_continue(inside->rerun);
		break;
	case STEP_COMMAND:
		rerun_command(inside->rerun, next->command);
		break;
	}
	free(next->command);
	list_remove(inside->steps, 0);
}

void inside_dispatch(struct adapter *adapter)
{
	struct inside *inside = &adapter->inside;
	if (!inside->rerun)
		return;
	rerun_dispatch(inside->rerun);
	struct rerun_status status = rerun_status(inside->rerun);
	if (status.state == RERUN_ENDED) {
		come_out(adapter, status.ending);
		return;
	}
	if (adapter->state != ADAPTER_IN_KERNEL)
		return;
	if (status.state != RERUN_INSIDE ||
	    (status.device && device_view(status.device).state == DEVICE_SEEKING)) {
		adapter_show_progress(adapter, status.state == RERUN_BUILDING
						       ? "making a debug build of the kernel"
						       : "running the kernel up to the element");
		return;
	}
	struct stepper_view view = rerun_view(inside->rerun);
	if (view.stopped && inside->steps.count) {
		take_next_step(inside);
	} else if (view.stopped) {
		control_announce_stop(adapter, inside->continuing ? "breakpoint" : "step",
				      json_pack("{s:o*}", "description",
						view.note ? json_text(view.note) : NULL));
		inside->continuing = false;
	}
}
