#include "protocol/examining_messages.h"

// clang-format off
static CHOICE_TYPE(precision,
	[PRECISION_EAGER] = "eager",
	[PRECISION_REDRAWN] = "redrawn",
	[PRECISION_FLOAT64] = "float64",
	[PRECISION_FLOAT32] = "float32",
	[PRECISION_NOISY] = "noisy",
	[PRECISION_LOWERED] = "lowered",
	[PRECISION_RESIDUAL] = "residual",
	[PRECISION_EMPTIED] = "emptied",
	[PRECISION_ALTERNATIVE] = "alternative",
	[PRECISION_STEPS] = "steps",
	[PRECISION_GRAPH] = "graph");

static CHOICE_TYPE(depth,
	[DEPTH_SEEN] = "seen",
	[DEPTH_STORED] = "stored",
	[DEPTH_SUSPECTS] = "suspects",
	[DEPTH_INPUTS] = "inputs");

static CHOICE_TYPE(experiment_kind,
	[EXPERIMENT_ERROR] = "error",
	[EXPERIMENT_SIGNS] = "signs",
	[EXPERIMENT_UNROUNDED] = "unrounded",
	[EXPERIMENT_INPUTS] = "inputs",
	[EXPERIMENT_MENDED] = "mended");

static RECORD_TYPE(replay,
	CHOICE(replay, precision, precision),
	CHOICE(replay, depth, depth),
	FIELD(replay, sample));

static RECORD_TYPE(slab,
	FIELD(slab, dim),
	FIELD(slab, start),
	FIELD(slab, length));

RECORD_TYPE(examine_reply,
	FIELD(examine_reply, all_twins),
	FIELD(examine_reply, all_values));

RECORD_TYPE(examine_message,
	FLATTENED(examine_message, site, call_site),
	FIELD(examine_message, later),
	FIELD(examine_message, bytes));

RECORD_TYPE(kernel_reply,
	FIELD(kernel_reply, save));

RECORD_TYPE(kernel_message,
	FIELD(kernel_message, launch));

RECORD_TYPE(stray_message,
	FIELD(stray_message, launch),
	FIELD(stray_message, argument),
	FIELD(stray_message, write),
	FIELD(stray_message, bytes),
	FIELD(stray_message, offset),
	FIELD(stray_message, masked),
	FIELD(stray_message, used));

RECORD_TYPE(buffers_message,
	FIELD(buffers_message, boundary),
	FIELD(buffers_message, launch),
	FIELD(buffers_message, tensors));

RECORD_TYPE(screen_reply,
	FIELD(screen_reply, cleared));

RECORD_TYPE(screen_message,
	LISTED(screen_message, pairs, tensor_pair),
	FIELD(screen_message, spares));

RECORD_TYPE(tuned_reply,
	FIELD(tuned_reply, try_each));

RECORD_TYPE(twin_reply,
	FIELD(twin_reply, faithful),
	FIELD(twin_reply, again));

RECORD_TYPE(twin_message,
	FIELD(twin_message, launch),
	LISTED(twin_message, pairs, tensor_pair),
	FIELD(twin_message, taps_outside),
	FIELD(twin_message, last));

RECORD_TYPE(tensor_reply,
	NESTED(tensor_reply, replay, replay),
	NESTED(tensor_reply, slab, slab),
	NULLABLE(tensor_reply, id),
	FIELD(tensor_reply, adopt),
	FIELD(tensor_reply, keep),
	FIELD(tensor_reply, agreed),
	FIELD(tensor_reply, pin),
	FIELD(tensor_reply, inputs),
	FIELD(tensor_reply, inner));

static RECORD_TYPE(value_origin,
	FIELD(value_origin, value),
	FIELD(value_origin, launch),
	FIELD(value_origin, stored),
	FIELD(value_origin, in_memory),
	FIELD(value_origin, trusted),
	FIELD(value_origin, variable),
	NULLABLE(value_origin, reader));

static RECORD_TYPE(result_facts,
	FIELD(result_facts, view),
	FIELD(result_facts, selects),
	NULLABLE(result_facts, writer),
	NULLABLE(result_facts, overwriter),
	NESTED(result_facts, dtype, text_sides),
	NESTED(result_facts, strides, sizes_sides),
	FIELD(result_facts, rewritten),
	FIELD(result_facts, itself));

static RECORD_TYPE(output_facts,
	CHOICE(output_facts, role, output_role),
	FIELD(output_facts, position),
	FIELD(output_facts, listed),
	FIELD(output_facts, view));

static RECORD_TYPE(step_facts,
	FIELD(step_facts, terms));

static RECORD_TYPE(alternative,
	FIELD(alternative, op),
	FIELD(alternative, lost_write));

static RECORD_TYPE(region,
	FIELD(region, ops),
	FIELD(region, hidden),
	FIELD(region, inputs),
	FIELD(region, given),
	FIELD_AS(region, alternatives, "alternatives", LIST_OF(&alternative_type)),
	FIELD(region, from_buffers),
	FIELD(region, half),
	CHOICE(region, cause, cause),
	FIELD(region, doubtful),
	NULLABLE(region, random_op),
	FIELD(region, steps_wait),
	FIELD(region, fills));

static RECORD_TYPE(candidate,
	FIELD(candidate, group),
	FIELD(candidate, configurations),
	FIELD(candidate, chosen));

RECORD_TYPE(tensor_message,
	CHOICE(tensor_message, kind, tensor_kind),
	NULLABLE(tensor_message, op),
	NULLABLE(tensor_message, order),
	NESTED(tensor_message, origin, value_origin),
	NESTED(tensor_message, result, result_facts),
	NESTED(tensor_message, output, output_facts),
	NESTED(tensor_message, step, step_facts),
	NESTED(tensor_message, region, region),
	FIELD(tensor_message, compiled),
	FIELD(tensor_message, seen),
	FIELD(tensor_message, eager),
	FIELD(tensor_message, float64),
	FIELD(tensor_message, written),
	NESTED(tensor_message, candidate, candidate),
	NESTED(tensor_message, slab, slab));

RECORD_TYPE(replayed_message,
	FIELD(replayed_message, tensor),
	FIELD(replayed_message, compiled),
	FIELD(replayed_message, seen),
	NULLABLE(replayed_message, why),
	FIELD(replayed_message, broken));

RECORD_TYPE(input_message,
	FIELD(input_message, name),
	FIELD(input_message, tensor));

static RECORD_TYPE(launch_storage,
	FIELD(launch_storage, bytes),
	FIELD(launch_storage, data));

RECORD_TYPE(launch_message,
	FIELD(launch_message, launch),
	FIELD(launch_message, arguments),
	LISTED(launch_message, storages, launch_storage),
	FIELD(launch_message, buffers),
	FIELD(launch_message, sizes),
	NULLABLE(launch_message, triton));

static RECORD_TYPE(form_facts,
	CHOICE(form_facts, role, output_role),
	FIELD(form_facts, position),
	NULLABLE(form_facts, op),
	NULLABLE(form_facts, id),
	NESTED(form_facts, dtype, text_sides),
	NESTED(form_facts, shape, sizes_sides),
	NESTED(form_facts, strides, sizes_sides),
	FIELD(form_facts, dense),
	NESTED(form_facts, memory, integer_sides),
	NESTED(form_facts, object, integer_sides),
	NESTED(form_facts, unchanged, tensor_pair),
	NESTED(form_facts, number, text_sides),
	FIELD(form_facts, ops),
	FIELD(form_facts, from_data));

RECORD_TYPE(forms_message,
	LISTED(forms_message, forms, form_facts));

static RECORD_TYPE(experiment_request,
	CHOICE(experiment_request, what, experiment_kind),
	FIELD(experiment_request, ids),
	FIELD(experiment_request, outputs));

RECORD_TYPE(examined_reply,
	NESTED(examined_reply, experiment, experiment_request),
	FIELD(examined_reply, recipe));

RECORD_TYPE(examined_message,
	NULLABLE(examined_message, outputs),
	FIELD(examined_message, ops),
	FIELD(examined_message, unreached),
	FIELD(examined_message, values),
	FIELD(examined_message, values_seen));

static RECORD_TYPE(carried_output,
	FIELD(carried_output, carried),
	FIELD(carried_output, eager),
	FIELD(carried_output, compiled));

RECORD_TYPE(carried_message,
	FIELD_AS(carried_message, outputs, "outputs", LIST_OF(&carried_output_type, .nullable = true)),
	FIELD(carried_message, more));
