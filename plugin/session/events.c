// The agent's messages. Each gets one reply, at once unless the session attaches or pauses first.
#include "session/state.h"

#include "crash/crash.h"
#include "examine/later_calls.h"
#include "examine/save.h"
#include "examine/raised.h"
#include "shim.h"
#include "util/clock.h"

#include <string.h>

enum {
	ATTACH_MS = 60000,
	SAVE_EVERY_MS = 1000,
	// Up to this many, building every twin costs about as much as importing PyTorch a few
	// times.
	FEW_LAUNCHES = 32,
};

struct event {
	json_t *message;
	struct phase *phase;
	json_t *request;
	bool reply_later;
	bool pause; // the request waits until the session goes on
};

static void set_position(struct session *session, const struct event *event)
{
	session->phase = event->phase;
	session->position = (struct session_status){
		.graph = field_integer(event->message, "graph", 0),
		.call = field_integer(event->message, "call", 0),
		.backward = event->phase->backward,
		.launch = -1,
		.n_launches = json_array_size(event->phase->launches),
	};
}

static struct error *on_starting(struct session *session, struct event *event)
{
	(void)session;
	event->request = json_pack("{s:s, s:i}", "do", "continue", "tracer", (int)getpid());
	return NULL;
}

static struct error *on_hello(struct session *session, struct event *event)
{
	if (field_integer(event->message, "abi", 0) != SHIM_ABI)
		return error_format("the shim does not belong to this diverge; install it again");
	session->traced = (pid_t)field_integer(event->message, "pid", 0);
	stacks_init(&session->stacks, event->message);
	if (session->second_run) {
		event->request = json_pack("{s:s, s:I}", "do", "run_eagerly", "seed",
					   (json_int_t)session->options->seed);
		return NULL;
	}
	json_decref(session->hello);
	session->hello = json_incref(event->message);
	session->marker = (uint64_t)field_integer(event->message, "marker", 0);
	session->stop = (uint64_t)field_integer(event->message, "stop", 0);
	session->deadline_ms = clock_ms() + ATTACH_MS;
	debugger_attach(session->debugger, session->traced, session->marker);
	event->reply_later = true;
	return NULL;
}

// The agent gives up; the script, if it has begun, runs on alone.
static struct error *on_fatal(struct session *session, struct event *event)
{
	session_note_trouble(session, error_format("%s", field_string(event->message, "message")));
	return NULL;
}

static struct error *on_exception(struct session *session, struct event *event)
{
	json_decref(session->exception);
	session->exception = json_incref(event->message);
	return NULL;
}

static struct error *on_exiting(struct session *session, struct event *event)
{
	(void)event;
	session_look_at_descendants(session, true);
	return NULL;
}

static struct error *on_torch(struct session *session, struct event *event)
{
	capture_record(session->capture, "run",
		       json_pack("{s:s}", "torch", field_string(event->message, "version")));
	return NULL;
}

static struct error *on_compiling(struct session *session, struct event *event)
{
	session->compiling = field_flag(event->message, "active");
	return NULL;
}

static struct error *on_graph(struct session *session, struct event *event)
{
	graphs_add_graph(&session->graphs, event->message);
	if (!session->options->calls)
		graphs_open(&session->graphs, event->message);
	event->request =
		json_pack("{s:s, s:O?}", "do", "continue", "calls", session->options->calls);
	return NULL;
}

static struct error *on_unchecked(struct session *session, struct event *event)
{
	const json_t *message = event->message;
	(field_flag(message, "essential") ? graphs_leave_open : graphs_unchecked)(
		&session->graphs, message, field_string(message, "what"),
		field_string(message, "why"));
	if (field_flag(message, "abandoned"))
		examination_destroy(take(session->examination));
	return NULL;
}

static struct error *on_code(struct session *session, struct event *event)
{
	graphs_add_code(&session->graphs, event->phase, event->message);
	return NULL;
}

static struct error *on_call(struct session *session, struct event *event)
{
	struct graphs *graphs = &session->graphs;
	const char *treatment = session->options->calls
					? "examine"
					: graphs_treat_call(graphs, event->phase, event->message);
	ledger_remove(&graphs->ledger,
		      (struct ledger_entry){ .graph = event->phase->graph->number });
	if (strcmp(treatment, "skip") != 0)
		graphs_open(graphs, event->message);
	event->request = json_pack("{s:s, s:b}", "do", treatment, "trace", session->dynamo != NULL);
	return NULL;
}

static struct error *on_raised(struct session *session, struct event *event)
{
	raised_take(&session->graphs, session->traced, event->message);
	return NULL;
}

// The script's own code has ended the call, so it has no results.
static struct error *on_cut_short(struct session *session, struct event *event)
{
	graphs_close(&session->graphs, event->message);
	return NULL;
}

static struct error *on_trace(struct session *session, struct event *event)
{
	if (session->dynamo)
		event->request =
			dynamo_check_take(session->dynamo, &session->graphs, session->second_run,
					  session->traced, event->message);
	return NULL;
}

static struct error *on_real(struct session *session, struct event *event)
{
	set_position(session, event);
	real_pass_begin(&session->real_pass, event->message);
	return NULL;
}

static struct error *on_cuda_graph(struct session *session, struct event *event)
{
	graphs_note_cuda_graph(&session->graphs, event->phase, event->message);
	return NULL;
}

static struct error *on_recipe(struct session *session, struct event *event)
{
	graphs_add_recipe(&session->graphs, event->phase->graph, event->message);
	uint64_t bytes = (uint64_t)field_integer(event->message, "bytes", 0);
	event->request = json_pack("{s:s, s:b}", "do", "continue", "save",
				   capture_reserve_storages(session->capture, bytes));
	return NULL;
}

static struct error *on_storage(struct session *session, struct event *event)
{
	storage_save(session->capture, session->traced, event->message);
	return NULL;
}

static struct error *on_device_fault(struct session *session, struct event *event)
{
	const char *kernel =
		phase_kernel(event->phase, field_integer(event->message, "launch", -1));
	crash_record_on_device(&session->graphs, event->message, kernel ? kernel : "a kernel",
			       field_string(event->message, "message"));
	return NULL;
}

static struct error *on_check(struct session *session, struct event *event)
{
	event->request =
		later_check(session->options, &session->graphs, session->traced, event->message);
	return NULL;
}

static struct error *on_examine(struct session *session, struct event *event)
{
	struct examination_setting setting = { session->options, &session->graphs,
					       &session->real_pass, session->traced };
	set_position(session, event);
	examination_destroy(session->examination);
	session->examination = examination_create(&setting, event->phase, event->message);
	pauses_begin_pass(&session->pauses);
	enum taps taps = session->options->taps;
	bool few = json_array_size(event->phase->launches) <= FEW_LAUNCHES;
	event->request = json_pack("{s:s, s:b}", "do", "continue", "all_twins",
				   taps == TAPS_ALL || (taps == TAPS_AUTO && few));
	return NULL;
}

static struct error *on_kernel(struct session *session, struct event *event)
{
	int64_t launch = field_integer(event->message, "launch", -1);
	session->position.launch = launch;
	event->request = examination_on_kernel(session->examination, event->message);
	event->pause =
		examination_is_listed(session->examination) &&
		pauses_before_kernel(&session->pauses, examination_entries(session->examination),
				     phase_kernel(session->phase, launch));
	return NULL;
}

enum needs {
	NEEDS_NOTHING,
	NEEDS_CAPTURE,
	NEEDS_PHASE,
	NEEDS_EXAMINATION,
};

static const struct handler {
	const char *event;
	enum needs needs;
	struct error *(*handle)(struct session *session, struct event *event);
	json_t *(*examine)(struct examination *examination, json_t *message);
} handlers[] = {
	{ "starting", NEEDS_NOTHING, .handle = on_starting },
	{ "hello", NEEDS_NOTHING, .handle = on_hello },
	{ "fatal", NEEDS_NOTHING, .handle = on_fatal },
	{ "exception", NEEDS_NOTHING, .handle = on_exception },
	{ "exiting", NEEDS_NOTHING, .handle = on_exiting },
	{ "torch", NEEDS_CAPTURE, .handle = on_torch },
	{ "compiling", NEEDS_CAPTURE, .handle = on_compiling },
	{ "graph", NEEDS_CAPTURE, .handle = on_graph },
	{ "unchecked", NEEDS_CAPTURE, .handle = on_unchecked },
	{ "trace", NEEDS_CAPTURE, .handle = on_trace },
	{ "code", NEEDS_PHASE, .handle = on_code },
	{ "call", NEEDS_PHASE, .handle = on_call },
	{ "raised", NEEDS_PHASE, .handle = on_raised },
	{ "cut_short", NEEDS_PHASE, .handle = on_cut_short },
	{ "real", NEEDS_PHASE, .handle = on_real },
	{ "cuda_graph", NEEDS_PHASE, .handle = on_cuda_graph },
	{ "device_fault", NEEDS_PHASE, .handle = on_device_fault },
	{ "recipe", NEEDS_PHASE, .handle = on_recipe },
	{ "storage", NEEDS_PHASE, .handle = on_storage },
	{ "check", NEEDS_PHASE, .handle = on_check },
	{ "examine", NEEDS_PHASE, .handle = on_examine },
	{ "kernel", NEEDS_EXAMINATION, .handle = on_kernel },
	{ "launch", NEEDS_EXAMINATION, .examine = examination_on_launch },
	{ "input", NEEDS_EXAMINATION, .examine = examination_on_input },
	{ "buffers", NEEDS_EXAMINATION, .examine = examination_on_buffers },
	{ "stray", NEEDS_EXAMINATION, .examine = examination_on_stray },
	{ "screen", NEEDS_EXAMINATION, .examine = examination_on_screen },
	{ "twin", NEEDS_EXAMINATION, .examine = examination_on_twin },
	{ "tensor", NEEDS_EXAMINATION, .examine = examination_on_tensor },
	{ "replayed", NEEDS_EXAMINATION, .examine = examination_on_replayed },
	{ "forms", NEEDS_EXAMINATION, .examine = examination_on_forms },
	{ "carried", NEEDS_EXAMINATION, .examine = examination_on_carried },
	{ "examined", NEEDS_EXAMINATION, .examine = examination_on_examined },
};

static const struct handler *find_handler(const struct session *session, const struct event *event)
{
	const bool met[] = {
		[NEEDS_NOTHING] = true,
		[NEEDS_CAPTURE] = session->capture != NULL,
		[NEEDS_PHASE] = event->phase != NULL,
		[NEEDS_EXAMINATION] = session->examination != NULL,
	};
	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
		if (strcmp(handlers[i].event, field_string(event->message, "event")) == 0)
			return met[handlers[i].needs] ? &handlers[i] : NULL;
	return NULL;
}

static void close_examination(struct session *session, struct event *event)
{
	event->pause =
		examination_is_listed(session->examination) &&
		pauses_after_pass(&session->pauses, examination_entries(session->examination));
	session->position.launch = -1;
	examination_destroy(take(session->examination));
	if (clock_ms() - session->saved_ms < SAVE_EVERY_MS)
		return;
	json_decref(capture_save_report(session->capture));
	session->saved_ms = clock_ms();
}

struct error *session_handle_event(void *context, const char *line, size_t length)
{
	struct session *session = context;
	json_error_t problem;
	auto_json json_t *message = json_loadb(line, length, 0, &problem);
	if (!message)
		return error_format("the agent's message is garbled: %s", problem.text);
	struct event event = { .message = message,
			       .phase = graphs_find(&session->graphs, message) };
	const struct handler *handler = find_handler(session, &event);
	if (!handler)
		return error_format("the agent said \"%s\" out of turn",
				    field_string(message, "event"));

	if (handler->handle)
		TRY(handler->handle(session, &event));
	else
		event.request = handler->examine(session->examination, message);
	if (session->examination && examination_is_over(session->examination))
		close_examination(session, &event);
	if (event.pause) {
		session->state = SESSION_PAUSED;
		session->held_request = event.request;
	} else if (!event.reply_later) {
		session_reply(session, event.request);
	}
	return NULL;
}
