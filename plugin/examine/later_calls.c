#include "examine/later_calls.h"

#include "examine/not_finite.h"
#include "examine/unchecked.h"
#include "process/remote.h"
#include "verdict/tolerance.h"

enum treatment later_treat_call(struct graphs *graphs, struct graph_phase *phase,
				const struct call_message *message, bool chosen)
{
	enum treatment treatment = chosen ? TREATMENT_EXAMINE
					  : history_treat_call(&phase->graph->histories,
							       phase->history, message->signature);
	ledger_close_call(graphs, (struct call_key){ .graph = phase->graph->number });
	if (treatment != TREATMENT_WATCH && treatment != TREATMENT_SKIP) {
		ledger_open_call(graphs, message->site.call);
		return treatment;
	}
	// The note about a forward covers its backward.
	if (phase->phase == PHASE_FORWARD || !phase->graph->histories.forward.faulty) {
		unchecked_note(graphs, phase_site(phase), NOBODY,
			       "its later calls with the same shapes",
			       "a fault has been found in it already");
		graphs->calls.skipped++;
	}
	return not_finite_is_awaited(phase) ? treatment : TREATMENT_SKIP;
}

struct later_call {
	struct graph_phase *phase;
	pid_t pid;
	struct tolerance given;
	const struct check_message *message;
};

// Leaves `*ret` alone if there is nothing to judge by.
static struct error *judge_output(const struct later_call *call,
				  const struct checked_output *output, enum later_step *ret)
{
	auto_tensor struct tensor compiled = { 0 };
	auto_tensor struct tensor eager = { 0 };
	auto_tensor struct tensor float64 = { 0 };
	auto_tensor struct tensor seen = { 0 };
	TRY(remote_view(call->pid, output->compiled, &compiled));
	TRY(remote_view(call->pid, output->eager, &eager));
	TRY(remote_view(call->pid, output->float64, &float64));
	TRY(remote_view(call->pid, output->seen, &seen));
	struct output_name name = { output->role, output->position };
	struct compare_options how = { .seen = seen.dtype ? &seen : NULL };
	unsigned holds = call->message->watched ? compare_holds(&compiled, how.seen) : 0;
	if (eager.dtype) {
		how.tolerance = tolerance_for(call->given, eager.dtype);
		*ret = history_judge_output(call->phase->history, name, &compiled, &eager,
					    call->message->in_float64 ? &float64 : NULL, &how,
					    &holds);
	}
	if (not_finite_take_output(call->phase, name, holds))
		*ret = LATER_NEEDS_EXAMINING;
	return NULL;
}

struct check_reply later_check(struct graphs *graphs, struct graph_phase *phase, pid_t pid,
			       struct tolerance given, const struct check_message *message,
			       struct arena *arena)
{
	const struct check_reply examine = { .step = LATER_NEEDS_EXAMINING };
	if (!message->outputs.count && !message->watched)
		return examine;
	struct later_call call = { phase, pid, given, message };
	struct check_reply reply = { .step = LATER_NEEDS_FLOAT64 };
	arena_list(arena, reply.outputs, message->outputs.count);
	for (size_t i = 0; i < message->outputs.count; i++) {
		enum later_step step = message->watched ? LATER_AGREES : LATER_NEEDS_EXAMINING;
		// The examination reads it again, and says so if it cannot.
		error_destroy(judge_output(&call, &message->outputs.items[i], &step));
		if (step == LATER_NEEDS_EXAMINING)
			return examine;
		if (step == LATER_NEEDS_FLOAT64)
			reply.outputs.items[reply.outputs.count++] = (int64_t)i;
	}
	if (reply.outputs.count)
		return reply;
	graphs->calls.checked_at_outputs += !message->watched;
	ledger_close_call(graphs, message->site.call);
	return (struct check_reply){ .step = LATER_AGREES };
}

void later_note_cuda_graph(struct graphs *graphs, struct graph_phase *phase,
			   const struct cuda_graph_message *message)
{
	bool replayed = message->how == CUDA_GRAPH_REPLAYED;
	*(replayed ? &phase->replayed_call : &phase->recorded_call) = message->site.call.number;
	graphs->calls.replayed += replayed;
	unchecked_note(graphs, message->site, NOBODY,
		       replayed ? "the buffers of this and other calls that a CUDA graph replayed"
				: "the buffers of this and other calls that a CUDA graph recorded",
		       "such calls are checked at their outputs");
}
