#include "protocol/message.h"

#include "util/json.h"

#include <string.h>

static const struct type empty_type = { TYPE_RECORD, .fields = (const struct field[]){ { 0 } } };

const struct event_type event_types[N_EVENTS] = {
	[EVENT_STARTING] = { "starting", &empty_type, &starting_reply_type },
	[EVENT_JOINING] = { "joining", &joining_message_type, &empty_type },
	[EVENT_HELLO] = { "hello", &hello_message_type, &hello_reply_type },
	[EVENT_FATAL] = { "fatal", &fatal_message_type, &empty_type },
	[EVENT_TORCH] = { "torch", &torch_message_type, &empty_type },
	[EVENT_EXCEPTION] = { "exception", &uncaught_message_type, &empty_type },
	[EVENT_CALLING] = { "calling", &calling_message_type, &empty_type },
	[EVENT_UNCHECKED] = { "unchecked", &unchecked_message_type, &empty_type },
	[EVENT_COMPILING] = { "compiling", &compiling_message_type, &empty_type },
	[EVENT_GRAPH] = { "graph", &graph_message_type, &empty_type },
	[EVENT_CALL] = { "call", &call_message_type, &call_reply_type },
	[EVENT_CODE] = { "code", &code_message_type, &empty_type },
	[EVENT_REAL] = { "real", &real_message_type, &empty_type },
	[EVENT_RUNNING] = { "running", &running_message_type, &empty_type },
	[EVENT_DEVICE_FAULT] = { "device_fault", &device_fault_message_type, &empty_type },
	[EVENT_CUDA_GRAPH] = { "cuda_graph", &cuda_graph_message_type, &empty_type },
	[EVENT_CUT_SHORT] = { "cut_short", &cut_short_message_type, &empty_type },
	[EVENT_RAISED] = { "raised", &raised_message_type, &empty_type },
	[EVENT_BREACH] = { "breach", &breach_message_type, &empty_type },
	[EVENT_CHECK] = { "check", &check_message_type, &check_reply_type },
	[EVENT_EXAMINE] = { "examine", &examine_message_type, &examine_reply_type },
	[EVENT_KERNEL] = { "kernel", &kernel_message_type, &kernel_reply_type },
	[EVENT_STRAY] = { "stray", &stray_message_type, &empty_type },
	[EVENT_BUFFERS] = { "buffers", &buffers_message_type, &empty_type },
	[EVENT_SCREEN] = { "screen", &screen_message_type, &screen_reply_type },
	[EVENT_TUNED] = { "tuned", &kernel_message_type, &tuned_reply_type },
	[EVENT_TWIN] = { "twin", &twin_message_type, &twin_reply_type },
	[EVENT_TENSOR] = { "tensor", &tensor_message_type, &tensor_reply_type },
	[EVENT_REPLAYED] = { "replayed", &replayed_message_type, &tensor_reply_type },
	[EVENT_INPUT] = { "input", &input_message_type, &empty_type },
	[EVENT_LAUNCH] = { "launch", &launch_message_type, &empty_type },
	[EVENT_FORMS] = { "forms", &forms_message_type, &empty_type },
	[EVENT_EXAMINED] = { "examined", &examined_message_type, &examined_reply_type },
	[EVENT_CARRIED] = { "carried", &carried_message_type, &examined_reply_type },
	[EVENT_RECIPE] = { "recipe", &recipe_message_type, &recipe_reply_type },
	[EVENT_STORAGE] = { "storage", &storage_message_type, &empty_type },
	[EVENT_OWING] = { "owing", &owing_message_type, &empty_type },
	[EVENT_COMPARE] = { "compare", &compare_message_type, &account_reply_type },
	[EVENT_STEP] = { "step", &step_message_type, &empty_type },
	[EVENT_ACCOUNT] = { "account", &account_message_type, &account_reply_type },
	[EVENT_TRACE_CALL] = { "trace_call", &trace_call_message_type, &trace_call_reply_type },
	[EVENT_TRACE] = { "trace", &trace_message_type, &empty_type },
	[EVENT_RERUN] = { "rerun", &empty_type, &rerun_orders_type },
	[EVENT_BUILT] = { "built", &empty_type, &empty_type },
	[EVENT_NEVER] = { "never", &empty_type, &empty_type },
	[EVENT_READY] = { "ready", &ready_message_type, &empty_type },
	[EVENT_LOCATED] = { "located", &located_message_type, &empty_type },
	[EVENT_DEVICE_READY] = { "device_ready", &device_ready_message_type, &empty_type },
	[EVENT_FINISHED] = { "finished", &empty_type, &empty_type },
	[EVENT_CRASH] = { "crash", &empty_type, &crash_orders_type },
	[EVENT_LINE] = { "line", &crash_line_message_type, &empty_type },
	[EVENT_FORK_SERVER] = { "fork_server", &empty_type, &fork_server_orders_type },
	[EVENT_IDLE] = { "idle", &idle_message_type, &idle_reply_type },
};

struct error *message_decode(const char *line, size_t length, struct message *ret)
{
	json_error_t problem;
	auto_json json_t *json = json_loadb(line, length, JSON_REJECT_DUPLICATES, &problem);
	if (!json)
		return error_format("the agent's message is garbled: %s", problem.text);
	const char *name = field_string(json, "event");
	unsigned event = 0;
	while (event < N_EVENTS && strcmp(event_types[event].name, name) != 0)
		event++;
	if (event == N_EVENTS)
		return error_format("the agent sent \"%.100s\", which is no message", name);
	json_object_del(json, "event");

	auto_message struct message message;
	memset(&message, 0, sizeof(message));
	message.event = event;
	message.arena = arena_create(NULL);
	TRY(error_prefix(record_read(event_types[event].message, json, READ_STRICT, message.arena,
				     &message.about),
			 "the agent's \"%s\" message is malformed", event_types[event].name));
	*ret = message;
	message.arena = NULL;
	return NULL;
}

void message_deinit(struct message *message)
{
	arena_release(message->arena);
	memset(message, 0, sizeof(*message));
}

struct error *message_out_of_turn(const struct message *message)
{
	return error_format("the agent said \"%s\" out of turn", event_types[message->event].name);
}

union reply reply_blank(enum event event)
{
	union reply reply;
	memset(&reply, 0, sizeof(reply));
	record_clear(event_types[event].reply, &reply);
	return reply;
}

char *reply_encode(enum event event, const union reply *reply)
{
	return record_format(event_types[event].reply, reply);
}
