#include "protocol/script_messages.h"

// clang-format off
static CHOICE_TYPE(treatment,
	[TREATMENT_EXAMINE] = "examine",
	[TREATMENT_CHECK] = "check",
	[TREATMENT_REEXAMINE] = "reexamine",
	[TREATMENT_WATCH] = "watch",
	[TREATMENT_SKIP] = "skip");

static CHOICE_TYPE(later_step,
	[LATER_AGREES] = "agree",
	[LATER_NEEDS_FLOAT64] = "float64",
	[LATER_NEEDS_EXAMINING] = "examine");

RECORD_TYPE(joining_message,
	FIELD(joining_message, script),
	FIELD(joining_message, arguments),
	NULLABLE(joining_message, name),
	NULLABLE(joining_message, rank),
	NULLABLE(joining_message, world_size));

RECORD_TYPE(calling_message,
	FIELD(calling_message, active));

RECORD_TYPE(torch_message,
	FIELD(torch_message, version));

RECORD_TYPE(uncaught_message,
	FIELD(uncaught_message, message),
	FIELD(uncaught_message, no_cuda));

RECORD_TYPE(unchecked_message,
	FIELD_AS(unchecked_message, site, NULL, &partial_site_type),
	NULLABLE(unchecked_message, op),
	FIELD(unchecked_message, what),
	FIELD(unchecked_message, why),
	FIELD(unchecked_message, essential),
	FIELD(unchecked_message, abandoned),
	NULLABLE(unchecked_message, remedy));

RECORD_TYPE(compiling_message,
	FIELD(compiling_message, active));

RECORD_TYPE(graph_message,
	FIELD(graph_message, graph),
	FIELD(graph_message, source),
	LISTED(graph_message, ops, op_origin));

RECORD_TYPE(call_reply,
	FIELD_AS(call_reply, treatment, "do", &treatment_type),
	FIELD(call_reply, trace));

RECORD_TYPE(call_message,
	FLATTENED(call_message, site, call_site),
	FIELD(call_message, signature),
	NESTED(call_message, occasion, call_occasion));

static RECORD_TYPE(code_launch,
	FLATTENED(code_launch, origins, launch_origins),
	FIELD(code_launch, name),
	CHOICE(code_launch, kind, kernel_kind),
	FIELD(code_launch, source),
	NULLABLE(code_launch, library),
	FIELD(code_launch, atomic));

RECORD_TYPE(code_message,
	FIELD_AS(code_message, call.graph, "graph", &integer_type),
	FIELD_AS(code_message, call.phase, "backward", &backward_type, .required = true),
	FIELD(code_message, source),
	NULLABLE(code_message, lowered),
	LISTED(code_message, launches, code_launch),
	FIELD(code_message, options),
	FIELD(code_message, cached),
	FIELD(code_message, unplanned),
	FIELD(code_message, differs));

RECORD_TYPE(real_message,
	FLATTENED(real_message, site, call_site));

static RECORD_TYPE(running_storage,
	FIELD(running_storage, bytes),
	FIELD(running_storage, address));

RECORD_TYPE(running_message,
	FIELD_AS(running_message, call, NULL, &whole_call_type),
	FIELD(running_message, launch),
	FIELD(running_message, arguments),
	LISTED(running_message, storages, running_storage),
	FIELD(running_message, since_ms));

RECORD_TYPE(device_fault_message,
	FLATTENED(device_fault_message, site, call_site),
	FIELD(device_fault_message, launch),
	FIELD(device_fault_message, message));

RECORD_TYPE(cuda_graph_message,
	FLATTENED(cuda_graph_message, site, call_site),
	CHOICE(cuda_graph_message, how, cuda_graph, .required = true));

RECORD_TYPE(cut_short_message,
	FLATTENED(cut_short_message, site, call_site));

RECORD_TYPE(raised_message,
	FLATTENED(raised_message, site, call_site),
	FIELD(raised_message, exception),
	FIELD(raised_message, compiling),
	FIELD(raised_message, eager_raised),
	LISTED(raised_message, arguments, tensor_pair));

RECORD_TYPE(breach_message,
	FLATTENED(breach_message, site, call_site),
	NULLABLE(breach_message, op),
	FLATTENED(breach_message, breach, breach));

static RECORD_TYPE(checked_output,
	CHOICE(checked_output, role, output_role),
	FIELD(checked_output, position),
	FIELD(checked_output, compiled),
	FIELD(checked_output, eager),
	FIELD(checked_output, float64),
	FIELD(checked_output, seen));

RECORD_TYPE(check_reply,
	FIELD_AS(check_reply, step, "do", &later_step_type),
	FIELD(check_reply, outputs));

RECORD_TYPE(check_message,
	FLATTENED(check_message, site, call_site),
	LISTED(check_message, outputs, checked_output),
	FIELD(check_message, in_float64),
	FIELD(check_message, watched));

RECORD_TYPE(recipe_reply,
	FIELD(recipe_reply, save));

RECORD_TYPE(recipe_message,
	FLATTENED(recipe_message, site, call_site),
	FIELD(recipe_message, recipe),
	FIELD(recipe_message, bytes),
	NESTED(recipe_message, machine, machine));

RECORD_TYPE(storage_message,
	FLATTENED(storage_message, site, call_site),
	FIELD(storage_message, number),
	FIELD(storage_message, tensor));

RECORD_TYPE(trace_call_reply,
	FIELD(trace_call_reply, skip));

RECORD_TYPE(trace_call_message,
	NULLABLE(trace_call_message, file),
	NULLABLE(trace_call_message, line),
	FIELD(trace_call_message, fresh));

RECORD_TYPE(trace_message,
	FIELD(trace_message, tensor),
	NULLABLE(trace_message, file),
	NULLABLE(trace_message, line),
	NESTED(trace_message, call, call_site),
	NULLABLE(trace_message, op),
	FIELD(trace_message, output));
