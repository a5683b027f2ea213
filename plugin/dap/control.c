// Running, stepping and stopping.
#include "dap/adapter.h"

#include "capture/children.h"
#include "report/paragraphs.h"
#include "report/text.h"
#include "report/words.h"
#include "util/text.h"

char *paragraphs_as_text(struct paragraphs paragraphs)
{
	struct buffer text = { 0 };
	foreach (paragraph, paragraphs) {
		auto_free char *line = text_printable(paragraph->text);
		buffer_printf(&text, "%s%s\n", paragraph->label, line);
	}
	paragraphs_deinit(&paragraphs);
	return buffer_take(&text);
}

// Consumes `details`, which may be NULL.
void control_announce_stop(struct adapter *adapter, const char *reason, json_t *details)
{
	json_t *body = json_pack("{s:s, s:i, s:b}", "reason", reason, "threadId", THREAD_ID,
				 "allThreadsStopped", true);
	if (details)
		json_object_update_new(body, details);
	if (adapter->state != ADAPTER_HELD)
		adapter->state = ADAPTER_STOPPED;
	references_clear(&adapter->references);
	adapter_show_progress(adapter, NULL);
	wire_event(&adapter->wire, "stopped", body);
}

static bool ends_step(const struct adapter *adapter, const struct stop *stop)
{
	if (adapter->pace == PACE_OUT && adapter->walk.calls_begun == adapter->call_to_leave)
		return false;
	return adapter->pace != PACE_RUN && stop->row;
}

static void try_to_stop(struct adapter *adapter, const struct stop *stop)
{
	auto_json json_t *ids = breakpoints_reached(&adapter->breakpoints, &adapter->walk,
						    &adapter->generated_line);
	const struct finding *finding = walk_finding(&adapter->walk, adapter->breakpoints.filter);
	adapter->finding = finding;
	if (finding) {
		const char *verdict = verdict_name(finding->verdict);
		auto_free char *process = report_process_in_words(adapter->walk.report);
		auto_free char *text = xasprintf("%s%s%s: %s", verdict, *process ? " in " : "",
						 process, finding->summary);
		control_announce_stop(adapter, "exception",
				      json_pack("{s:s, s:s, s:O}", "description", verdict, "text",
						text, "hitBreakpointIds", ids));
	} else if (json_array_size(ids)) {
		control_announce_stop(adapter, "breakpoint",
				      json_pack("{s:O}", "hitBreakpointIds", ids));
	} else if (ends_step(adapter, stop)) {
		control_announce_stop(adapter, adapter->pace == PACE_ENTRY ? "entry" : "step",
				      NULL);
	}
}

static void say_unreached(struct adapter *adapter)
{
	auto_lines struct lines unreached = breakpoints_unreached(&adapter->breakpoints);
	foreach (where, unreached) {
		auto_free char *text = xasprintf("The breakpoint on %s was not reached: no "
						 "compiled op or kernel was examined there.\n",
						 *where);
		adapter_say(adapter, "console", text);
	}
}

static void say_answer(struct adapter *adapter)
{
	auto_free char *text = NULL;
	size_t length;
	FILE *out = adapter->gravest ? open_memstream(&text, &length) : NULL;
	if (!out)
		return;
	report_print_answer(out, adapter->gravest, adapter->config.capture);
	if (fclose(out) == 0)
		adapter_say(adapter, "console", text);
}

static void finish(struct adapter *adapter)
{
	const struct report *report = adapter->gravest;
	adapter_show_progress(adapter, NULL);
	if (!field_flag(adapter->config.arguments, "noDebug"))
		say_unreached(adapter);
	if (adapter->trouble) {
		auto_free char *trouble = text_printable(adapter->trouble);
		auto_error struct error *err =
			in_editors_words(error_format("diverge: %s\n", trouble));
		adapter_say(adapter,
			    field_flag(adapter->config.arguments, "noDebug") ? "stderr"
									     : "important",
			    err->message);
	}
	enum exit_status status =
		report_exit_status(report, adapter->trouble, adapter->config.cli.allowed);
	wire_event(&adapter->wire, "exited", json_pack("{s:i}", "exitCode", status));
	wire_event(&adapter->wire, "terminated", NULL);
	adapter->state = ADAPTER_IDLE;
}

// The variables borrow from the report that this replaces.
static void set_report(struct adapter *adapter, const struct report *report)
{
	references_clear(&adapter->references);
	walk_set_report(&adapter->walk, adapter->config.capture, report);
}

void control_take_ended_run(struct adapter *adapter, const struct report *gravest)
{
	adapter->gravest = gravest;
	say_answer(adapter);
	set_report(adapter, report_hold(gravest));
	for (unsigned verdict = 0; gravest && verdict < VERDICT_COUNT; verdict++)
		foreach (process, gravest->processes)
			if (process->verdict == verdict && !process->idle &&
			    process->id != report_process(gravest))
				*list_add(adapter->unwalked) = process->id;
}

static void enter_next_process(struct adapter *adapter)
{
	struct report *report = NULL;
	auto_error struct error *err =
		children_load_other(adapter->config.capture, adapter->gravest->processes,
				    adapter->unwalked.items[0], &report);
	list_remove(adapter->unwalked, 0);
	auto_free char *text = err ? xasprintf("diverge: %s\n", err->message) : NULL;
	if (text)
		adapter_say(adapter, "console", text);
	else
		set_report(adapter, report);
}

// False if the script has yet to give more to walk through.
static bool fetch_report(struct adapter *adapter)
{
	struct session *session = adapter->session;
	struct session_status status = session_status(session);
	if (status.state == SESSION_ENDED) {
		const char *trouble = session_trouble(session);
		adapter->trouble = trouble ? xstrdup(trouble) : NULL;
		control_take_ended_run(adapter, report_hold(session_report(session)));
		evaluate_abandon(adapter);
		session_destroy(take(adapter->session));
		return true;
	}
	if (status.state != SESSION_PAUSED)
		return false;
	// The process that was paused may have been killed, and another shown in its place.
	adapter->pause_seen =
		!adapter->pause_seen || status.process != report_process(adapter->walk.report);
	if (adapter->pause_seen)
		set_report(adapter, session_snapshot(session, status.process));
	else
		session_run_to(session, GOAL_CALL);
	return adapter->pause_seen;
}

void control_advance(struct adapter *adapter)
{
	while (adapter->state == ADAPTER_RUNNING && adapter->configured &&
	       !adapter->config.request) {
		adapter->finding = NULL;
		const struct stop *stop = walk_next(&adapter->walk, !adapter->session);
		if (stop && !field_flag(adapter->config.arguments, "noDebug"))
			try_to_stop(adapter, stop);
		else if (!stop && adapter->unwalked.count)
			enter_next_process(adapter);
		else if (!stop && !adapter->session)
			finish(adapter);
		else if (!stop && !fetch_report(adapter))
			return;
	}
}

struct error *control_need_stop(const struct adapter *adapter)
{
	if (adapter->state == ADAPTER_STOPPED || adapter->state == ADAPTER_HELD)
		return NULL;
	return error_format(adapter->state == ADAPTER_IDLE ? "nothing is running"
							   : "the script is not stopped");
}

static void go(struct adapter *adapter, enum pace pace)
{
	inside_leave(adapter);
	references_clear(&adapter->references);
	if (adapter->state == ADAPTER_HELD && adapter->session)
		session_hold(adapter->session, false);
	adapter->call_to_leave = adapter->walk.calls_begun;
	adapter->state = ADAPTER_RUNNING;
	adapter->pace = pace;
}

struct error *on_continue(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	(void)arguments;
	TRY(control_need_stop(adapter));
	wire_respond(&adapter->wire, request, json_pack("{s:b}", "allThreadsContinued", true));
	if (!adapter->inside.rerun || !inside_continue(adapter))
		go(adapter, PACE_RUN);
	return NULL;
}

struct error *on_next(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	(void)arguments;
	TRY(control_need_stop(adapter));
	wire_respond(&adapter->wire, request, NULL);
	if (adapter->inside.rerun && rerun_view(adapter->inside.rerun).can_step)
		inside_send(adapter, (struct step){ .kind = STEP_LINE });
	else
		go(adapter, PACE_STEP);
	return NULL;
}

struct error *on_step_out(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	(void)arguments;
	TRY(control_need_stop(adapter));
	wire_respond(&adapter->wire, request, NULL);
	if (!adapter->inside.rerun) {
		go(adapter, PACE_OUT);
		return NULL;
	}
	inside_leave(adapter);
	control_announce_stop(adapter, "step", NULL);
	return NULL;
}

struct error *on_pause(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	(void)arguments;
	if (adapter->state == ADAPTER_IDLE)
		return control_need_stop(adapter);
	wire_respond(&adapter->wire, request, NULL);
	if (adapter->state == ADAPTER_IN_KERNEL) {
		inside_leave(adapter);
	} else if (adapter->state == ADAPTER_RUNNING) {
		adapter->state = ADAPTER_HELD;
		if (adapter->session)
			session_hold(adapter->session, true);
	} else {
		return NULL;
	}
	control_announce_stop(adapter, "pause", NULL);
	return NULL;
}
