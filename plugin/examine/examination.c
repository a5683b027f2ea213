#include "examine/state.h"

#include "examine/findings.h"
#include "examine/kernel_facts.h"
#include "examine/not_finite.h"
#include "examine/occasions.h"
#include "examine/save.h"
#include "examine/unchecked.h"
#include "process/remote.h"
#include "verdict/accusation.h"
#include "verdict/kernel_faults.h"
#include "verdict/screen.h"

#include <math.h>

enum {
	// Up to this many, building every twin costs about as much as importing PyTorch a few
	// times.
	FEW_LAUNCHES = 32,
	// Up to this size, computing every value of a call costs far less than compiling it.
	FEW_BYTES = 64 << 20,
};

static void note_unchecked(const struct examination *examination, const char *what, const char *why)
{
	unchecked_note(examination->setting.graphs, examination->call.site, NOBODY, what, why);
}

static const char *kernel_of(const struct examination *examination, int64_t launch)
{
	const char *name = phase_kernel(examination->call.phase, launch);
	return name ? name : "a kernel";
}

struct examination *examination_create(const struct examination_setting *setting,
				       struct graph_phase *phase, const struct message *message,
				       struct examine_reply *ret)
{
	struct graphs *graphs = setting->graphs;
	struct call_site site = message->examine.site;
	struct examination *examination = xcalloc(1, sizeof(*examination));
	examination->setting = *setting;
	examination->on_trial = NOBODY;
	call_evidence_init(&examination->call, graphs, phase, message);
	examination->later = message->examine.later;
	examination->draft = examination->later &&
			     !history_lists_repeat(&phase->graph->histories, phase->history);
	if (examination->draft)
		capture_begin_draft(graphs->capture);
	if (!real_pass_is_of(setting->real_pass, site.call))
		examination->setting.real_pass = NULL;
	const struct real_pass *real = examination->setting.real_pass;

	struct place place = graphs_place(graphs, site, NOBODY);
	struct call begun = {
		.id = graphs->calls_listed++,
		.key = site.call,
		.file = place.file,
		.line = place.line,
		.occasion = occasion_of(graphs, site.call, &place, examination->call.arena),
		.launches = (int64_t)phase->code.launches.count,
		.marker_stops = real ? real->stops : 0,
		.kernel_stops = real ? real->entries : 0,
		.cuda_graph = phase_cuda_graph(phase, site.call.number),
	};
	capture_add_call(graphs->capture, &begun);
	examination->record = begun;
	examination->record.faithful = examination->record.reproduced = true;
	enum twins taps = setting->options->taps;
	ret->all_twins = taps == TAPS_ALL || (taps == TAPS_AUTO && begun.launches <= FEW_LAUNCHES);
	examination->all_values = taps == TAPS_ALL || message->examine.bytes <= FEW_BYTES;
	ret->all_values = examination->all_values;
	return examination;
}

void examination_destroy(struct examination *examination)
{
	if (!examination)
		return;
	if (capture_drop_draft(examination_capture(examination)))
		examination->setting.graphs->calls_listed--;
	trial_driver_deinit(&examination->driver);
	trial_driver_deinit(&examination->step_driver);
	mending_deinit(&examination->mending);
	rounding_deinit(&examination->rounding);
	call_evidence_deinit(&examination->call);
	free(examination);
}

bool examination_is_over(const struct examination *examination)
{
	return examination->over;
}

bool examination_is_listed(const struct examination *examination)
{
	return !examination->draft;
}

struct tensor_records examination_tensors(const struct examination *examination)
{
	return examination->call.records;
}

static void take_buffers(struct examination *examination, const struct buffers_message *message)
{
	static const char what[] = "the buffers of the script's own run";
	const struct examination_setting *setting = &examination->setting;
	struct call *record = &examination->record;
	// A CUDA graph's buffers are never seen, and its outputs are doubted for that.
	if (!record->reproduced || !setting->real_pass || record->cuda_graph)
		return;
	record->reproduced = false;
	auto_error struct error *err =
		real_pass_agrees(setting->real_pass, setting->pid, message, &record->reproduced);
	if (err) {
		note_unchecked(examination, what, err->message);
	} else if (!record->reproduced) {
		const struct code_launch *launch =
			phase_launch(examination->call.phase, message->launch);
		auto_free char *why = xasprintf(
			"%s gave other bits when it was run again, %s; the values shown are those "
			"of the second run",
			kernel_of(examination, message->launch),
			launch && launch->atomic
				? "as its atomic additions come in no fixed order"
				: "so it depends on stray memory or on the order of threads");
		note_unchecked(examination, what, why);
	}
}

static void take_stray(struct examination *examination, const struct stray_message *stray)
{
	struct call_evidence *call = &examination->call;
	if (kernel_access_is_fault(stray->write, stray->masked, stray->used)) {
		*list_add(call->strays) = *stray;
		examination->launch_importance = IMPORTANCE_FINDING;
		return;
	}
	auto_free char *name = kernel_argument_name(
		call->graphs, (struct launch_site){ call->site, stray->launch }, stray->argument);
	auto_free char *what = xasprintf("discarded lanes outside %s in %s", name,
					 kernel_of(examination, stray->launch));
	note_unchecked(examination, what,
		       "a masked vector load reads outside that buffer, as Inductor's do at the "
		       "edges; the extra lanes change no result, but can crash if the buffer "
		       "borders an unmapped page");
}

// A twin shows which of a kernel's ops makes the first. Minus infinity is usually a mask.
static bool opens_for_not_finite(struct examination *examination, unsigned holds)
{
	unsigned fresh = holds & (HOLDS_NAN | HOLDS_PLUS_INFINITY) & ~examination->opened_for;
	examination->opened_for |= fresh;
	return fresh && not_finite_is_awaited(examination->call.phase);
}

static bool take_screen(struct examination *examination, const struct screen_message *message)
{
	struct tensor_pairs pairs = message->pairs;
	bool cleared = pairs.count > 0;
	for (size_t i = 0; cleared && i < pairs.count; i++) {
		auto_tensor struct tensor compiled = { 0 };
		auto_tensor struct tensor replayed = { 0 };
		error_destroy(
			remote_view(examination->setting.pid, pairs.items[i].compiled, &compiled));
		error_destroy(
			remote_view(examination->setting.pid, pairs.items[i].expected, &replayed));
		unsigned holds;
		cleared = screen_clears(&compiled, &replayed, &holds) &&
			  !(message->spares && opens_for_not_finite(examination, holds));
	}
	examination->record.twins_spared += cleared && message->spares;
	return cleared;
}

static struct twin_reply take_twin(struct examination *examination,
				   const struct twin_message *message)
{
	auto_free char *what =
		xasprintf("the values fused in %s", kernel_of(examination, message->launch));
	bool faithful = true;
	foreach (pair, message->pairs) {
		bool same = false;
		auto_error struct error *err = remote_same_bits(
			examination->setting.pid, pair->compiled, pair->expected, &same);
		if (err) {
			note_unchecked(examination, what, err->message);
			return (struct twin_reply){ 0 };
		}
		faithful &= same;
	}
	// No twin can follow a kernel that does not repeat itself.
	if (!faithful && !message->last && examination->record.reproduced)
		return (struct twin_reply){ .again = true };
	examination->record.twins++;
	examination->record.faithful &= faithful;
	if (!faithful)
		note_unchecked(
			examination, what,
			"its twin wrote other bits than it did, so its taps are only a hint");
	else if (message->taps_outside)
		note_unchecked(examination, what, "it reaches elements that lie outside a value");
	return (struct twin_reply){ .faithful = faithful };
}

static void conclude(struct examination *examination, bool found)
{
	examination->over = true;
	examination->draft &= !found;
	if (examination->outputs_due != NOBODY) {
		findings_close_entry(&examination->call, examination->outputs_due);
		examination->setting.graphs->calls.examined_again += examination->draft;
	}
	examination->call.phase->history->repeats += examination->later && !found;
}

static struct examined_reply next_experiment(struct examination *examination)
{
	struct call_evidence *call = &examination->call;
	struct rounding *rounding = &examination->rounding;
	struct experiment next;
	if (rounding_next(rounding, &call->evidence, &next)) {
		examination->experiment =
			(struct experiment_request){ next.kind, next.tensors, rounding->outputs };
		examination->effect = (struct effect){ .measured = true };
		return (struct examined_reply){ .experiment = &examination->experiment };
	}
	rounding_find(rounding, &call->evidence);
	bool found = findings_record(call);
	conclude(examination, not_finite_record(call) || found);
	return (struct examined_reply){ .recipe = found && call->phase->graph->recipe_call !=
								   call->site.call.number };
}

static struct examined_reply accuse(struct examination *examination)
{
	struct call_evidence *call = &examination->call;
	mending_deinit(&examination->mending);
	accusation_find(&call->evidence);
	if (history_allows_rounding(&call->phase->graph->histories, call->phase->history))
		rounding_init(&examination->rounding, &call->evidence);
	return next_experiment(examination);
}

static struct examined_reply take_examined(struct examination *examination,
					   const struct examined_message *message)
{
	struct call_evidence *call = &examination->call;
	struct call *record = &examination->record;
	examination->outputs_due = message->outputs;
	record->ops = graphs_places(call->graphs, call->site, message->ops, call->arena);
	record->ops_checked = (int64_t)message->ops.count - (int64_t)message->unreached.count;
	record->values = message->values;
	record->values_seen = message->values_seen;
	if (record->twins_spared)
		note_unchecked(
			examination, "the values fused in kernels whose buffers are right",
			"their ops were checked together, at those buffers; --taps all shows each");
	if (!examination->all_values && record->values_seen < record->values)
		note_unchecked(examination, "the values inside the ops of a large graph",
			       "each op's result was checked; --taps all also shows those values, "
			       "and every tensor in float64");
	foreach (op, message->unreached)
		unchecked_note(call->graphs, call->site, *op, "an op",
			       "nothing that was seen depends on it");
	capture_update_call(examination_capture(examination), record);

	struct mending *mending = &examination->mending;
	if (!mending_init(mending, &call->evidence))
		return accuse(examination);
	examination->experiment = (struct experiment_request){ EXPERIMENT_MENDED, mending->suspects,
							       mending->outputs };
	return (struct examined_reply){ .experiment = &examination->experiment };
}

static struct examined_reply take_mended(struct examination *examination,
					 const struct carried_message *message)
{
	pid_t pid = examination->setting.pid;
	struct evidence_list *evidence = &examination->call.evidence;
	struct numbers asked = examination->mending.outputs;
	auto_free enum mended *outputs = xcalloc(asked.count, sizeof(*outputs));
	for (size_t i = 0; i < message->outputs.count && i < asked.count; i++) {
		const struct carried_output *output = &message->outputs.items[i];
		auto_tensor struct tensor mended = { 0 };
		auto_tensor struct tensor captured = { 0 };
		auto_tensor struct tensor lowered = { 0 };
		error_destroy(remote_view(pid, output->carried, &mended));
		error_destroy(remote_view(pid, output->eager, &captured));
		error_destroy(remote_view(pid, output->compiled, &lowered));
		outputs[i] = mending_judge(&lowered, &mended, &captured,
					   evidence->items[asked.items[i]].half);
	}
	mending_conclude(&examination->mending, evidence, outputs);
	return accuse(examination);
}

static struct error *add_effect(const struct examination_setting *setting,
				const struct carried_output *output, struct effect *effect)
{
	auto_tensor struct tensor carried = { 0 };
	auto_tensor struct tensor eager = { 0 };
	auto_tensor struct tensor compiled = { 0 };
	TRY(remote_view(setting->pid, output->carried, &carried));
	TRY(remote_view(setting->pid, output->eager, &eager));
	TRY(remote_view(setting->pid, output->compiled, &compiled));
	if (!compare_possible(&carried, &eager) || !compare_possible(&compiled, &carried))
		return error_format("the outputs changed shape");
	struct compare_options how = { .tolerance = tolerance_for(
					       options_tolerance(setting->options), eager.dtype) };
	struct comparison moved = compare(&carried, &eager, &how);
	bool finite = !moved.nan_mismatches && !moved.inf_mismatches;
	effect->max_abs = fmax(effect->max_abs, finite ? moved.abs.value : INFINITY);
	effect->excess = fmax(effect->excess, tolerance_excess(&moved));
	effect->still_out += compare(&compiled, &carried, &how).out_of_tolerance;
	return NULL;
}

static struct examined_reply take_carried(struct examination *examination,
					  const struct carried_message *message)
{
	if (examination->mending.outputs.count)
		return take_mended(examination, message);
	struct effect *effect = &examination->effect;
	effect->measured &= message->outputs.items != NULL;
	foreach (output, message->outputs) {
		auto_error struct error *err = add_effect(&examination->setting, output, effect);
		effect->measured &= !err;
	}
	if (message->more)
		return (struct examined_reply){ 0 };
	rounding_take(&examination->rounding, &examination->call.evidence, effect);
	return next_experiment(examination);
}

bool examination_take(struct examination *examination, const struct message *message,
		      union reply *reply)
{
	struct capture *capture = examination_capture(examination);
	struct call_evidence *call = &examination->call;
	pid_t pid = examination->setting.pid;
	switch (message->event) {
	case EVENT_KERNEL:
		examination->launch_importance = IMPORTANCE_AGREES;
		examination->launch_first_tensor = capture_next_tensor(capture);
		reply->kernel.save = capture_wants(capture, IMPORTANCE_FINDING);
		return true;
	case EVENT_STRAY:
		take_stray(examination, &message->stray);
		return true;
	case EVENT_BUFFERS:
		take_buffers(examination, &message->buffers);
		return true;
	case EVENT_SCREEN:
		reply->screen.cleared = take_screen(examination, &message->screen);
		return true;
	case EVENT_TUNED:
		reply->tuned.try_each = examination->setting.options->taps == TAPS_ALL ||
					examination->launch_importance == IMPORTANCE_FINDING;
		return true;
	case EVENT_TWIN:
		reply->twin = take_twin(examination, &message->twin);
		return true;
	case EVENT_TENSOR:
		reply->tensor = tensors_take(examination, message);
		return true;
	case EVENT_REPLAYED:
		reply->tensor = tensors_take_replay(examination, &message->replayed);
		return true;
	case EVENT_INPUT:
		if (examination->scans_inputs)
			not_finite_take_input(call, pid, &message->input);
		save_input(capture, pid, call->site.call, &message->input, examination->importance);
		return true;
	case EVENT_LAUNCH:
		if (capture_wants(capture, examination->launch_importance))
			save_launch(capture, pid, call->site.call, &message->launch,
				    examination->launch_first_tensor,
				    examination->launch_importance);
		return true;
	case EVENT_FORMS:
		accusation_find(&call->evidence);
		call_evidence_add_forms(call, pid, message);
		return true;
	case EVENT_EXAMINED:
		reply->examined = take_examined(examination, &message->examined);
		return true;
	case EVENT_CARRIED:
		reply->examined = take_carried(examination, &message->carried);
		return true;
	default:
		return false;
	}
}
