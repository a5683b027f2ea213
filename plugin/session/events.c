// The agent's messages. Each gets one reply, at once unless the debugger attaches or the session
// pauses first.
#include "session/state.h"

#include "crash/crash.h"
#include "examine/breach.h"
#include "examine/later_calls.h"
#include "examine/occasions.h"
#include "examine/raised.h"
#include "examine/save.h"
#include "examine/unchecked.h"
#include "shim.h"
#include "util/clock.h"

enum {
	ATTACH_MS = 60000,
	SAVE_EVERY_MS = 1000,
};

// One message, and what is to be done about it.
struct exchange {
	struct tracee *tracee;
	struct session *session;
	struct graphs *graphs;
	const struct message *message;
	struct dynamo_check *dynamo; // NULL unless --check-dynamo covers this process
	struct graph_phase *phase;   // that it is about, for a handler that needs one
	union reply reply;
	bool reply_later;
	bool pause; // the reply waits until the session goes on
};

static void set_position(const struct exchange *exchange)
{
	exchange->tracee->phase = exchange->phase;
	exchange->tracee->position = (struct session_status){
		.graph = exchange->message->about.graph,
		.call = exchange->message->about.number,
		.backward = exchange->phase->phase == PHASE_BACKWARD,
		.launch = -1,
		.n_launches = exchange->phase->code.launches.count,
	};
}

static struct error *on_joining(struct exchange *exchange)
{
	struct tracee *tracee = exchange->tracee;
	if (!tracee->is_child || tracee->joining_arena)
		return message_out_of_turn(exchange->message);
	tracee->joining = exchange->message->joining;
	tracee->joining_arena = arena_hold(exchange->message->arena);
	return NULL;
}

static struct error *on_hello(struct exchange *exchange)
{
	struct tracee *tracee = exchange->tracee;
	const struct hello_message *hello = &exchange->message->hello;
	if (tracee->hello_arena || (tracee->is_child && !tracee->joining_arena))
		return message_out_of_turn(exchange->message);
	if (tracee->is_child && hello->pid != tracee->pid)
		return error_format("it has process ids of its own, as in a container");
	if (hello->abi != SHIM_ABI)
		return error_format("the shim does not belong to this diverge; install it again");
	tracee->hello = *hello;
	tracee->hello_arena = arena_hold(exchange->message->arena);
	tracee->pid = (pid_t)hello->pid;
	stacks_init(&tracee->stacks, hello);
	exchange->reply.hello.task = tracee->task;
	exchange->reply.hello.seed = exchange->session->options->seed;
	if (tracee->debugger) {
		tracee->attach_ms = clock_ms() + ATTACH_MS;
		debugger_attach(tracee->debugger, tracee->pid, (uint64_t)hello->marker);
		exchange->reply_later = true;
	}
	return NULL;
}

// The agent gives up; the process, if it has begun, runs on alone.
static struct error *on_fatal(struct exchange *exchange)
{
	const char *why = exchange->message->fatal.message;
	tracee_note_trouble(exchange->tracee, error_format("%s", *why ? why : "the agent gave up"));
	return NULL;
}

static struct error *on_exception(struct exchange *exchange)
{
	const struct uncaught_message *exception = &exchange->message->exception;
	free(exchange->tracee->no_cuda);
	exchange->tracee->no_cuda = exception->no_cuda ? xstrdup(exception->message) : NULL;
	return NULL;
}

static struct error *on_calling(struct exchange *exchange)
{
	exchange->tracee->calling += exchange->message->calling.active ? 1 : -1;
	return NULL;
}

static struct error *on_torch(struct exchange *exchange)
{
	struct run run = capture_run(exchange->graphs->capture);
	run.torch = exchange->message->torch.version;
	capture_set_run(exchange->graphs->capture, &run);
	return NULL;
}

static struct error *on_compiling(struct exchange *exchange)
{
	exchange->tracee->compiling = exchange->message->compiling.active;
	return NULL;
}

static struct error *on_graph(struct exchange *exchange)
{
	const struct graph_message *graph = &exchange->message->graph;
	graphs_add_graph(exchange->graphs, graph, exchange->message->arena);
	if (!exchange->session->options->calls.count)
		ledger_open_call(exchange->graphs, (struct call_key){ .graph = graph->graph });
	return NULL;
}

static struct error *on_unchecked(struct exchange *exchange)
{
	unchecked_take(exchange->graphs, &exchange->message->unchecked);
	if (exchange->message->unchecked.abandoned)
		examination_destroy(take(exchange->tracee->examination));
	return NULL;
}

static struct error *on_owing(struct exchange *exchange)
{
	exchange->graphs->owing += exchange->message->owing.active ? 1 : -1;
	return NULL;
}

static struct error *on_compare(struct exchange *exchange)
{
	struct tracee *tracee = exchange->tracee;
	python_call_destroy(tracee->python_call);
	tracee->python_call =
		python_call_create(exchange->graphs, exchange->message, &exchange->reply.account);
	tracee->comparing = true;
	return NULL;
}

static struct error *on_step(struct exchange *exchange)
{
	if (!exchange->tracee->comparing)
		return message_out_of_turn(exchange->message);
	python_call_take_step(exchange->tracee->python_call, exchange->message);
	return NULL;
}

static struct error *on_account(struct exchange *exchange)
{
	struct tracee *tracee = exchange->tracee;
	if (!tracee->comparing)
		return message_out_of_turn(exchange->message);
	exchange->reply.account = python_call_take_account(tracee->python_call, exchange->message);
	tracee->comparing = exchange->reply.account.run;
	return NULL;
}

static struct error *on_trace_call(struct exchange *exchange)
{
	if (exchange->dynamo)
		exchange->reply.trace_call.skip = dynamo_check_begin_call(
			exchange->dynamo, exchange->tracee->task == TASK_RUN_EAGERLY,
			&exchange->message->trace_call);
	return NULL;
}

static struct error *on_trace(struct exchange *exchange)
{
	const struct tracee *tracee = exchange->tracee;
	if (exchange->dynamo)
		dynamo_check_take(exchange->dynamo, exchange->graphs,
				  tracee->task == TASK_RUN_EAGERLY, tracee->pid,
				  &exchange->message->trace);
	return NULL;
}

static struct error *on_code(struct exchange *exchange)
{
	const struct code_message *code = &exchange->message->code;
	graphs_add_code(exchange->graphs, exchange->phase, code, exchange->message->arena);
	if (code->unplanned)
		unchecked_note(exchange->graphs, phase_site(exchange->phase), NOBODY,
			       "the values inside it",
			       "compiling it again gave other code, so its buffers cannot be"
			       " matched with ops");
	return NULL;
}

static struct error *on_call(struct exchange *exchange)
{
	const struct session *session = exchange->session;
	occasions_take_call(exchange->phase, exchange->message);
	exchange->reply.call = (struct call_reply){
		later_treat_call(exchange->graphs, exchange->phase, &exchange->message->call,
				 session->options->calls.count),
		.trace = exchange->dynamo != NULL,
	};
	return NULL;
}

static struct error *on_raised(struct exchange *exchange)
{
	raised_take(exchange->graphs, exchange->phase, exchange->tracee->pid,
		    &exchange->message->raised);
	return NULL;
}

static struct error *on_breach(struct exchange *exchange)
{
	breach_take(exchange->graphs, exchange->phase, &exchange->message->breach);
	return NULL;
}

// The script's own code has ended the call, so it has no results.
static struct error *on_cut_short(struct exchange *exchange)
{
	ledger_close_call(exchange->graphs, exchange->message->about);
	return NULL;
}

static struct error *on_real(struct exchange *exchange)
{
	set_position(exchange);
	real_pass_begin(&exchange->tracee->real_pass, exchange->message);
	return NULL;
}

static struct error *on_cuda_graph(struct exchange *exchange)
{
	later_note_cuda_graph(exchange->graphs, exchange->phase, &exchange->message->cuda_graph);
	return NULL;
}

static struct error *on_device_fault(struct exchange *exchange)
{
	const struct device_fault_message *fault = &exchange->message->device_fault;
	const char *kernel = phase_kernel(exchange->phase, fault->launch);
	crash_record_on_device(exchange->graphs, (struct launch_site){ fault->site, fault->launch },
			       kernel ? kernel : "a kernel", fault->message);
	return NULL;
}

static struct error *on_recipe(struct exchange *exchange)
{
	const struct recipe_message *recipe = &exchange->message->recipe;
	graphs_add_recipe(exchange->graphs, exchange->phase->graph, recipe);
	exchange->reply.recipe.save =
		capture_reserve_storages(exchange->graphs->capture, (uint64_t)recipe->bytes);
	return NULL;
}

static struct error *on_storage(struct exchange *exchange)
{
	save_storage(exchange->graphs->capture, exchange->tracee->pid, &exchange->message->storage);
	return NULL;
}

static struct error *on_check(struct exchange *exchange)
{
	exchange->reply.check =
		later_check(exchange->graphs, exchange->phase, exchange->tracee->pid,
			    options_tolerance(exchange->session->options),
			    &exchange->message->check, exchange->message->arena);
	return NULL;
}

static struct error *on_examine(struct exchange *exchange)
{
	struct tracee *tracee = exchange->tracee;
	struct examination_setting setting = { exchange->session->options, exchange->graphs,
					       &tracee->real_pass, tracee->pid };
	set_position(exchange);
	examination_destroy(tracee->examination);
	tracee->examination = examination_create(&setting, exchange->phase, exchange->message,
						 &exchange->reply.examine);
	tracee->pause.looked_at = 0;
	return NULL;
}

static void close_examination(struct exchange *exchange)
{
	struct session *session = exchange->session;
	struct tracee *tracee = exchange->tracee;
	exchange->pause = examination_is_listed(tracee->examination) &&
			  pauses_after_pass(&session->pauses, &tracee->pause,
					    examination_tensors(tracee->examination));
	tracee->position.launch = -1;
	examination_destroy(take(tracee->examination));
	if (clock_ms() - tracee->saved_ms < SAVE_EVERY_MS)
		return;
	report_release(capture_save_report(exchange->graphs->capture));
	tracee->saved_ms = clock_ms();
}

// Whatever has no handler of its own belongs to the examination, or to nobody.
static struct error *on_other(struct exchange *exchange)
{
	struct tracee *tracee = exchange->tracee;
	struct examination *examination = tracee->examination;
	const struct message *message = exchange->message;
	if (!examination || !examination_take(examination, message, &exchange->reply))
		return message_out_of_turn(message);
	if (message->event == EVENT_KERNEL) {
		tracee->position.launch = message->kernel.launch;
		exchange->pause =
			examination_is_listed(examination) &&
			pauses_before_kernel(&exchange->session->pauses, &tracee->pause,
					     examination_tensors(examination),
					     phase_kernel(tracee->phase, message->kernel.launch));
	}
	if (examination_is_over(examination))
		close_examination(exchange);
	return NULL;
}

enum needs {
	NEEDS_NOTHING,
	NEEDS_CAPTURE,
	NEEDS_PHASE, // the message is about a call of a graph that is known
};

static const struct handler {
	enum needs needs;
	struct error *(*handle)(struct exchange *exchange);
} handlers[N_EVENTS] = {
	[EVENT_JOINING] = { NEEDS_NOTHING, on_joining },
	[EVENT_HELLO] = { NEEDS_NOTHING, on_hello },
	[EVENT_FATAL] = { NEEDS_NOTHING, on_fatal },
	[EVENT_EXCEPTION] = { NEEDS_NOTHING, on_exception },
	[EVENT_CALLING] = { NEEDS_CAPTURE, on_calling },
	[EVENT_TORCH] = { NEEDS_CAPTURE, on_torch },
	[EVENT_COMPILING] = { NEEDS_CAPTURE, on_compiling },
	[EVENT_GRAPH] = { NEEDS_CAPTURE, on_graph },
	[EVENT_UNCHECKED] = { NEEDS_CAPTURE, on_unchecked },
	[EVENT_OWING] = { NEEDS_CAPTURE, on_owing },
	[EVENT_COMPARE] = { NEEDS_CAPTURE, on_compare },
	[EVENT_STEP] = { NEEDS_CAPTURE, on_step },
	[EVENT_ACCOUNT] = { NEEDS_CAPTURE, on_account },
	[EVENT_TRACE_CALL] = { NEEDS_CAPTURE, on_trace_call },
	[EVENT_TRACE] = { NEEDS_CAPTURE, on_trace },
	[EVENT_CODE] = { NEEDS_PHASE, on_code },
	[EVENT_CALL] = { NEEDS_PHASE, on_call },
	[EVENT_RAISED] = { NEEDS_PHASE, on_raised },
	[EVENT_BREACH] = { NEEDS_PHASE, on_breach },
	[EVENT_CUT_SHORT] = { NEEDS_PHASE, on_cut_short },
	[EVENT_REAL] = { NEEDS_PHASE, on_real },
	[EVENT_CUDA_GRAPH] = { NEEDS_PHASE, on_cuda_graph },
	[EVENT_DEVICE_FAULT] = { NEEDS_PHASE, on_device_fault },
	[EVENT_RECIPE] = { NEEDS_PHASE, on_recipe },
	[EVENT_STORAGE] = { NEEDS_PHASE, on_storage },
	[EVENT_CHECK] = { NEEDS_PHASE, on_check },
	[EVENT_EXAMINE] = { NEEDS_PHASE, on_examine },
};

struct error *tracee_handle_message(void *context, const struct message *message)
{
	struct tracee *tracee = context;
	struct session *session = tracee->session;
	const struct handler *handler = &handlers[message->event];
	struct exchange exchange = { tracee,
				     session,
				     tracee_graphs(tracee),
				     message,
				     .dynamo = tracee->is_child ? NULL : session->dynamo,
				     .reply = reply_blank(message->event) };
	if (handler->needs == NEEDS_PHASE)
		exchange.phase = graphs_find(exchange.graphs, message->about);
	if ((handler->needs == NEEDS_CAPTURE && !exchange.graphs->capture) ||
	    (handler->needs == NEEDS_PHASE && !exchange.phase))
		return message_out_of_turn(message);

	TRY((handler->handle ? handler->handle : on_other)(&exchange));
	if (exchange.pause) {
		tracee->paused = true;
		channel_hold(&tracee->channel, &exchange.reply);
	} else if (!exchange.reply_later) {
		channel_reply(&tracee->channel, &exchange.reply);
	}
	return NULL;
}
