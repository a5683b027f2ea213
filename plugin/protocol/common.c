#include "protocol/common.h"

#include "util/json.h"

static bool read_backward(const json_t *json, struct arena *arena, void *ret)
{
	(void)arena;
	if (json_is_boolean(json))
		*(enum phase *)ret = json_is_true(json) ? PHASE_BACKWARD : PHASE_FORWARD;
	return json_is_boolean(json) || json_is_null(json);
}

static json_t *write_backward(const void *value)
{
	enum phase phase = *(const enum phase *)value;
	return phase == PHASE_UNKNOWN ? json_null() : json_boolean(phase == PHASE_BACKWARD);
}

const struct type backward_type = { TYPE_CUSTOM,	   sizeof(enum phase),
				    .nullable = true,	   .item = &flag_type,
				    .read = read_backward, .write = write_backward };

// clang-format off
const struct type whole_call_type = { TYPE_RECORD, sizeof(struct call_key),
	.fields = (const struct field[]){
		FIELD(call_key, graph),
		FIELD_AS(call_key, number, "call", &integer_type),
		FIELD_AS(call_key, phase, "backward", &backward_type, .required = true),
		{ 0 } } };

RECORD_TYPE(call_site,
	FIELD_AS(call_site, call, NULL, &whole_call_type),
	NULLABLE(call_site, file),
	NULLABLE(call_site, line));

const struct type partial_site_type = { TYPE_RECORD, sizeof(struct call_site),
	.fields = (const struct field[]){
		FIELD_AS(call_site, call.graph, "graph", &integer_or_null_type),
		FIELD_AS(call_site, call.number, "call", &integer_or_null_type),
		FIELD_AS(call_site, call.phase, "backward", &backward_type),
		NULLABLE(call_site, file),
		NULLABLE(call_site, line),
		{ 0 } } };

RECORD_TYPE(call_occasion,
	NULLABLE(call_occasion, step),
	NULLABLE(call_occasion, test),
	NULLABLE(call_occasion, file),
	NULLABLE(call_occasion, line));

CHOICE_TYPE(output_role,
	[OUTPUT_RETURNED] = "output",
	[OUTPUT_INPUT] = "input",
	[OUTPUT_GRADIENT] = "gradient",
	[OUTPUT_ARGUMENT] = "argument");

static CHOICE_TYPE(agent_task,
	[TASK_OBSERVE] = "observe",
	[TASK_RUN_EAGERLY] = "run_eagerly",
	[TASK_HELP] = "help");

RECORD_TYPE(tensor_pair,
	FIELD(tensor_pair, compiled),
	FIELD(tensor_pair, expected));

RECORD_TYPE(text_sides,
	NULLABLE(text_sides, compiled),
	NULLABLE(text_sides, eager));

RECORD_TYPE(integer_sides,
	FIELD(integer_sides, compiled),
	FIELD(integer_sides, eager));

RECORD_TYPE(sizes_sides,
	FIELD(sizes_sides, compiled),
	FIELD(sizes_sides, eager));

RECORD_TYPE(starting_reply,
	FIELD(starting_reply, tracer));

static RECORD_TYPE(call_range,
	FIELD(call_range, first),
	FIELD(call_range, last));

RECORD_TYPE(hello_reply,
	FIELD_AS(hello_reply, task, "do", &agent_task_type),
	FIELD(hello_reply, seed),
	NULLABLE(hello_reply, ledger),
	FIELD_AS(hello_reply, calls, "calls", LIST_OF(&call_range_type, .nullable = true)));

RECORD_TYPE(hello_message,
	FIELD(hello_message, abi),
	FIELD(hello_message, pid),
	FIELD(hello_message, python),
	FIELD(hello_message, python_version),
	FIELD(hello_message, marker),
	FIELD(hello_message, stop),
	FIELD(hello_message, running),
	FIELD(hello_message, stacks),
	FIELD(hello_message, stacks_signal),
	FIELD(hello_message, libraries));

RECORD_TYPE(fatal_message,
	FIELD(fatal_message, message));
