#include "examine/not_finite.h"

#include "examine/occasions.h"
#include "process/remote.h"

static bool is_news(const struct graph_phase *phase, bool nan)
{
	struct not_finite_kind kind = { nan, .forward = phase->phase == PHASE_FORWARD };
	return not_finite_is_news(phase->graph->not_finite, kind);
}

bool not_finite_is_awaited(const struct graph_phase *phase)
{
	return is_news(phase, true);
}

bool not_finite_take_output(struct graph_phase *phase, struct output_name output, unsigned holds)
{
	bool nan = holds & HOLDS_NAN;
	// Every input is shown, changed or not, and a mask is often among them.
	if (!holds || !is_news(phase, nan) || (!nan && output.role == OUTPUT_INPUT))
		return false;
	auto_free char *key = xasprintf("%lld %lld %u", (long long)output.role,
					(long long)output.position, holds);
	return map_add(&phase->traced, key);
}

void not_finite_take_input(struct call_evidence *call, pid_t pid,
			   const struct input_message *message)
{
	auto_tensor struct tensor tensor = { 0 };
	error_destroy(remote_view(pid, message->tensor, &tensor));
	map_set(&call->input_holds, message->name, compare_holds(&tensor, NULL));
}

static unsigned holds_of_input(const struct call_evidence *call, const char *name)
{
	int64_t holds = map_get(&call->input_holds, name);
	return holds < 0 ? 0 : (unsigned)holds;
}

static const char *input_with_nan(const struct call_evidence *call, int64_t tensor)
{
	foreach (name, call->records.items[tensor].input_names)
		if (holds_of_input(call, *name) & HOLDS_NAN)
			return *name;
	return "";
}

bool not_finite_record(struct call_evidence *call)
{
	struct graphs *graphs = call->graphs;
	for (size_t i = 0; i < call->evidence.count; i++)
		foreach (name, call->records.items[i].input_names)
			call->evidence.items[i].given_holds |= holds_of_input(call, *name);
	struct not_finite_trace trace;
	struct not_finite_history *own = &call->phase->graph->not_finite;
	if (!not_finite_find(&call->evidence, *own, call->site.call.phase == PHASE_FORWARD, &trace))
		return false;
	not_finite_remember(own, trace.kind);
	// It may have come from another graph.
	if (trace.given && !not_finite_is_news(graphs->not_finite, trace.kind))
		return false;
	not_finite_remember(&graphs->not_finite, trace.kind);
	const struct tensor_record *origin = &call->records.items[trace.origin];
	const struct tensor_record *infinity = list_at(call->records, trace.infinity);
	struct not_finite record = {
		.nan = trace.kind.nan,
		.compiled = trace.compiled,
		.eager = trace.eager,
		.place = origin->place,
		.occasion = occasion_of(graphs, call->site.call, &origin->place, call->arena),
		.unseen_ops = (int64_t)call->evidence.items[trace.origin].hidden.count,
		.tensor = origin->id,
		.input = trace.given ? input_with_nan(call, trace.origin) : "",
		.infinity = infinity ? &infinity->place : NULL,
	};
	capture_keep_draft(graphs->capture);
	if (origin->id >= 0)
		capture_promote(graphs->capture, origin->id);
	capture_add_not_finite(graphs->capture, &record);
	return true;
}
