// The adapter's one loop, and its table of requests.
#include "dap/dap.h"

#include "dap/adapter.h"
#include "report/print.h"

#include <signal.h>
#include <string.h>

enum {
	TICK_MS = 100,
	FD_RERUN = 1,
	N_FDS = FD_RERUN + RERUN_FDS,
};

static volatile sig_atomic_t signalled;

static void on_signal(int signal)
{
	signalled |= signal != SIGPIPE;
}

void adapter_say(struct adapter *adapter, const char *category, const char *text)
{
	wire_event(&adapter->wire, "output",
		   json_pack("{s:s, s:o}", "category", category, "output", json_text(text)));
}

void adapter_show_progress(struct adapter *adapter, const char *words)
{
	const char *before = adapter->progress;
	if (!adapter->shows_progress ||
	    (before && words ? strcmp(before, words) == 0 : before == words))
		return;
	const char *event = before ? "progressUpdate" : "progressStart";
	wire_event(&adapter->wire, words ? event : "progressEnd",
		   json_pack("{s:s, s:s*, s:o*}", "progressId", "diverge", "title",
			     before ? NULL : "diverge", "message",
			     words ? json_text(words) : NULL));
	free(adapter->progress);
	adapter->progress = words ? xstrdup(words) : NULL;
}

static struct error *on_initialize(struct adapter *adapter, json_t *request,
				   const json_t *arguments)
{
	static const char *const supported[] = {
		"supportsConfigurationDoneRequest", "supportsFunctionBreakpoints",
		"supportsEvaluateForHovers",	    "supportsExceptionInfoRequest",
		"supportsRestartRequest",	    "supportsTerminateRequest",
	};
	adapter->shows_progress = field_flag(arguments, "supportsProgressReporting");
	adapter->line_offset = -json_is_false(json_object_get(arguments, "linesStartAt1"));
	adapter->column_offset = -json_is_false(json_object_get(arguments, "columnsStartAt1"));
	if (strcmp(field_string(arguments, "pathFormat"), "uri") == 0)
		return error_format("diverge takes paths, not URIs");
	json_t *body = json_pack("{s:o}", "exceptionBreakpointFilters", breakpoints_filters());
	for (size_t i = 0; i < ARRAY_SIZE(supported); i++)
		json_object_set_new(body, supported[i], json_true());
	wire_respond(&adapter->wire, request, body);
	wire_event(&adapter->wire, "initialized", NULL);
	return NULL;
}

static struct error *on_configuration_done(struct adapter *adapter, json_t *request,
					   const json_t *arguments)
{
	(void)arguments;
	adapter->configured = true;
	wire_respond(&adapter->wire, request, NULL);
	return NULL;
}

static struct error *on_set_breakpoints(struct adapter *adapter, json_t *request,
					const json_t *arguments)
{
	json_t *body = NULL;
	const char *command = field_string(request, "command");
	if (strcmp(command, "setBreakpoints") == 0)
		TRY(breakpoints_set_lines(&adapter->breakpoints, arguments, adapter->line_offset,
					  &body));
	else if (strcmp(command, "setFunctionBreakpoints") == 0)
		TRY(breakpoints_set_names(&adapter->breakpoints, arguments, &body));
	else
		TRY(breakpoints_set_filter(&adapter->breakpoints, arguments));
	wire_respond(&adapter->wire, request, body);
	return NULL;
}

static struct error *on_disconnect(struct adapter *adapter, json_t *request,
				   const json_t *arguments)
{
	(void)arguments;
	launch_end(adapter);
	wire_respond(&adapter->wire, request, NULL);
	adapter->leaving = true;
	return NULL;
}

static const struct {
	const char *command;
	handler *handle;
	bool routine; // an editor sends it unasked, so its failure is not for the user
} requests[] = {
	{ "initialize", on_initialize, false },
	{ "launch", on_launch, false },
	{ "restart", on_restart, false },
	{ "terminate", on_terminate, false },
	{ "disconnect", on_disconnect, false },
	{ "configurationDone", on_configuration_done, false },
	{ "setBreakpoints", on_set_breakpoints, false },
	{ "setFunctionBreakpoints", on_set_breakpoints, false },
	{ "setExceptionBreakpoints", on_set_breakpoints, false },
	{ "continue", on_continue, false },
	{ "next", on_next, false },
	{ "stepIn", on_step_in, false },
	{ "stepOut", on_step_out, false },
	{ "pause", on_pause, false },
	{ "threads", on_threads, true },
	{ "stackTrace", on_stack_trace, true },
	{ "exceptionInfo", on_exception_info, true },
	{ "scopes", on_scopes, true },
	{ "variables", on_variables, true },
	{ "evaluate", on_evaluate, true },
};

static void serve(struct adapter *adapter, json_t *request)
{
	const char *command = field_string(request, "command");
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		if (strcmp(requests[i].command, command) != 0)
			continue;
		struct error *err =
			requests[i].handle(adapter, request, field(request, "arguments"));
		if (err)
			wire_refuse(&adapter->wire, request, err, !requests[i].routine);
		return;
	}
	wire_refuse(&adapter->wire, request,
		    error_format("diverge has no request '%.100s'", command), false);
}

static struct error *serve_requests(struct adapter *adapter)
{
	while (!adapter->leaving) {
		auto_json json_t *request = NULL;
		TRY(wire_take_request(&adapter->wire, &request));
		if (!request)
			break;
		serve(adapter, request);
	}
	return NULL;
}

static void wait_for_events(struct adapter *adapter)
{
	struct pollfd fds[N_FDS];
	for (int i = 0; i < N_FDS; i++)
		fds[i] = (struct pollfd){ .fd = i ? -1 : STDIN_FILENO, .events = POLLIN };
	if (adapter->inside.rerun)
		rerun_pollfds(adapter->inside.rerun, fds + FD_RERUN);
	session_poll(adapter->session, fds, N_FDS, TICK_MS);
	if (fds[0].revents)
		wire_read(&adapter->wire);
}

bool dap_serve(void)
{
	// An ignored SIGPIPE would be inherited by the script; a handler is not.
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE };
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);
	struct adapter adapter = { 0 };
	breakpoints_init(&adapter.breakpoints);
	auto_error struct error *err = NULL;
	while (!err && !adapter.leaving && !adapter.wire.closed && !signalled) {
		wait_for_events(&adapter);
		err = serve_requests(&adapter);
		launch_dispatch(&adapter);
		inside_dispatch(&adapter);
		evaluate_dispatch(&adapter);
		control_advance(&adapter);
	}
	if (err)
		print_line(stderr, "diverge: %s", err->message);
	launch_end(&adapter);
	breakpoints_deinit(&adapter.breakpoints);
	wire_deinit(&adapter.wire);
	return !err;
}
