#include "examine/examination.h"

#include "examine/findings.h"
#include "examine/trial_driver.h"
#include "examine/save.h"
#include "examine/overread.h"
#include "process/remote.h"
#include "verdict/accusation.h"
#include "verdict/rounding.h"
#include "verdict/screen.h"

#include <math.h>
#include <string.h>

enum {
	// The agent keeps ops' own errors, to carry them to the outputs later, up to this many
	// bytes.
	KEPT_ERROR_BYTES = 512 << 20,
	// After this many later calls have shown nothing new, such calls are no longer listed.
	LISTED_REPEATS = 2,
};

struct examination {
	struct examination_setting setting;
	struct call_evidence call_evidence;
	int64_t id;
	int64_t twins;
	int64_t twins_spared;
	bool faithful;
	bool reproduced;
	const char *cuda_graph; // what one did to the script's own call, or NULL
	bool later;		// of a kind of call that has been examined before
	bool draft;		// it is listed only if it has a new finding
	int64_t outputs_due;	// NOBODY if it only prepares for a backward
	bool over;
	int64_t kept_bytes;
	enum importance importance;	   // of the latest tensor
	enum importance launch_importance; // the most of any tensor since the last launch

	struct trial_driver trial_driver;
	int64_t on_trial; // or NOBODY
	struct rounding rounding;
};

static struct capture *capture_of(const struct examination *examination)
{
	return examination->setting.graphs->capture;
}

static void note_unchecked(const struct examination *examination, const char *what, const char *why)
{
	graphs_unchecked(examination->setting.graphs, examination->call_evidence.call, what, why);
}

static const char *kernel_of(const struct examination *examination, const json_t *message)
{
	const char *name =
		phase_kernel(examination->call_evidence.phase, field_integer(message, "launch", -1));
	return name ? name : "a kernel";
}

struct examination *examination_create(const struct examination_setting *setting,
				       struct phase *phase, json_t *message)
{
	struct examination *examination = xcalloc(1, sizeof(*examination));
	examination->setting = *setting;
	examination->id = setting->graphs->calls_examined++;
	examination->faithful = examination->reproduced = true;
	examination->on_trial = NOBODY;
	call_evidence_init(&examination->call_evidence, setting->graphs, phase, message);
	examination->later = field_flag(message, "later");
	examination->draft =
		examination->later && (phase->graph->random || phase->repeats >= LISTED_REPEATS);
	if (examination->draft)
		capture_begin_draft(setting->graphs->capture);
	if (!real_pass_is_of(setting->real_pass, message))
		examination->setting.real_pass = NULL;
	const struct real_pass *real = examination->setting.real_pass;

	auto_json json_t *place = graphs_place(setting->graphs, message, NOBODY);
	json_t *call = json_pack("{s:I, s:I, s:I, s:I}", "id", (json_int_t)examination->id,
				 "launches", (json_int_t)json_array_size(phase->launches),
				 "marker_stops", (json_int_t)(real ? real->stops : 0),
				 "kernel_stops", (json_int_t)(real ? real->entries : 0));
	examination->cuda_graph = phase_cuda_graph(phase, field_integer(message, "call", -1));
	json_object_set_new(call, "cuda_graph", json_text(examination->cuda_graph));
	fields_copy(call, place,
		    (const char *const[]){ "graph", "call", "phase", "file", "line", NULL });
	capture_record(capture_of(examination), "call", call);
	return examination;
}

void examination_destroy(struct examination *examination)
{
	if (!examination)
		return;
	if (capture_drop_draft(capture_of(examination)))
		examination->setting.graphs->calls_examined--;
	trial_driver_deinit(&examination->trial_driver);
	rounding_deinit(&examination->rounding);
	call_evidence_deinit(&examination->call_evidence);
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

const json_t *examination_entries(const struct examination *examination)
{
	return examination->call_evidence.entries;
}

json_t *examination_on_kernel(struct examination *examination, json_t *message)
{
	(void)message;
	examination->launch_importance = IMPORTANCE_AGREES;
	return json_pack("{s:s, s:b}", "do", "continue", "save",
			 capture_wants(capture_of(examination), IMPORTANCE_FINDING));
}

json_t *examination_on_launch(struct examination *examination, json_t *message)
{
	if (capture_wants(capture_of(examination), examination->launch_importance)) {
		auto_json json_t *place = graphs_place(examination->setting.graphs,
							examination->call_evidence.call, NOBODY);
		launch_save(capture_of(examination), examination->setting.pid, place, message,
			    examination->launch_importance);
	}
	return NULL;
}

json_t *examination_on_input(struct examination *examination, json_t *message)
{
	auto_json json_t *place =
		graphs_place(examination->setting.graphs, examination->call_evidence.call, NOBODY);
	input_save(capture_of(examination), examination->setting.pid, place, message,
		   examination->importance);
	return NULL;
}

json_t *examination_on_buffers(struct examination *examination, json_t *message)
{
	const struct examination_setting *setting = &examination->setting;
	// A CUDA graph's buffers are never seen, and its outputs are doubted for that.
	if (!examination->reproduced || !setting->real_pass || examination->cuda_graph)
		return NULL;
	examination->reproduced = false;
	auto_error struct error *err = real_pass_agrees(setting->real_pass, setting->pid, message,
							&examination->reproduced);
	if (err) {
		note_unchecked(examination, "the buffers of the script's own run", err->message);
	} else if (!examination->reproduced) {
		const json_t *launch = json_array_get(examination->call_evidence.phase->launches,
						      (size_t)field_integer(message, "launch", -1));
		auto_free char *why = xasprintf(
			"%s gave other bits when it was run again, %s; the values shown are those "
			"of the second run",
			kernel_of(examination, message),
			field_flag(launch, "atomic")
				? "as its atomic additions come in no fixed order"
				: "so it depends on stray memory or on the order of threads");
		note_unchecked(examination, "the buffers of the script's own run", why);
	}
	return NULL;
}

json_t *examination_on_stray(struct examination *examination, json_t *message)
{
	auto_json json_t *stray = json_copy(examination->call_evidence.call);
	json_object_update(stray, message);
	if (overread_note(examination->call_evidence.graphs, examination->call_evidence.call, stray))
		return NULL;
	json_array_append(examination->call_evidence.strays, stray);
	examination->launch_importance = IMPORTANCE_FINDING;
	return NULL;
}

json_t *examination_on_screen(struct examination *examination, json_t *message)
{
	bool cleared = json_array_size(field(message, "pairs")) > 0;
	for (size_t i = 0; cleared && i < json_array_size(field(message, "pairs")); i++) {
		const json_t *pair = json_array_get(field(message, "pairs"), i);
		auto_tensor struct tensor compiled = { 0 };
		auto_tensor struct tensor replayed = { 0 };
		error_destroy(remote_tensor(examination->setting.pid, remote_address(pair, 0),
					    &compiled));
		error_destroy(remote_tensor(examination->setting.pid, remote_address(pair, 1),
					    &replayed));
		cleared = screen_clears(&compiled, &replayed);
	}
	examination->twins_spared += cleared;
	return json_pack("{s:s, s:b}", "do", "continue", "cleared", cleared);
}

json_t *examination_on_twin(struct examination *examination, json_t *message)
{
	auto_free char *what = xasprintf("the values fused in %s", kernel_of(examination, message));
	bool faithful = true;
	size_t i;
	json_t *pair;
	json_array_foreach (field(message, "pairs"), i, pair) {
		bool same = false;
		auto_error struct error *err =
			remote_same_bits(examination->setting.pid, pair, &same);
		if (err) {
			note_unchecked(examination, what, err->message);
			return json_pack("{s:s, s:b}", "do", "continue", "faithful", false);
		}
		faithful &= same;
	}
	examination->twins++;
	examination->faithful &= faithful;
	if (!faithful)
		note_unchecked(
			examination, what,
			"its twin wrote other bits than it did, so its taps are only a hint");
	else if (field_integer(message, "strays", 0))
		note_unchecked(examination, what, "it reaches elements that lie outside a value");
	return json_pack("{s:s, s:b}", "do", "continue", "faithful", faithful);
}

static enum importance importance_of(const struct observation *observation)
{
	return !observation->comparable || observation->against_eager.out_of_tolerance
		       ? IMPORTANCE_DIVERGES
		       : IMPORTANCE_AGREES;
}

// An output that is just what a kernel was seen to write needs no second entry.
static bool repeats_an_entry(const struct trial_driver *trial_driver, const struct evidence *evidence)
{
	return field_flag(trial_driver->observation.message, "listed") && !evidence->own.any &&
	       evidence->standing == STANDING_CLEARED;
}

static bool keep_error(struct examination *examination, const struct evidence *evidence)
{
	const struct tensor *compiled = &examination->trial_driver.observation.compiled;
	int64_t bytes = 2 * tensor_count(compiled) * (int64_t)compiled->dtype->size;
	if (!evidence->own.any || examination->kept_bytes + bytes > KEPT_ERROR_BYTES)
		return false;
	examination->kept_bytes += bytes;
	return true;
}

static void list_tensor(struct examination *examination, int64_t tensor)
{
	const struct trial_driver *trial_driver = &examination->trial_driver;
	const struct evidence *evidence = &examination->call_evidence.evidence_list.items[tensor];
	json_t *entry = call_evidence_entry(&examination->call_evidence, tensor);
	bool suspect = evidence->standing != STANDING_CLEARED && trial_driver->damage;
	json_object_set_new(entry, "misread", json_boolean(evidence->standing == STANDING_MISREAD));
	if (suspect)
		json_object_set(entry, "damage", trial_driver->damage);
	enum importance importance =
		suspect ? IMPORTANCE_FINDING : importance_of(&trial_driver->observation);
	examination->importance = importance;
	if (repeats_an_entry(trial_driver, evidence))
		return;
	observation_store(&trial_driver->observation, entry, capture_of(examination), importance);
	if (importance > examination->launch_importance)
		examination->launch_importance = importance;
}

static const char *why_untried(const struct examination *examination)
{
	if (examination->trial_driver.trial.outcome == TRIAL_UNDECIDED)
		return examination->trial_driver.why;
	if (field_flag(examination->trial_driver.observation.message, "inexact"))
		return "it differs, but what the compiled side computed it from is not known "
		       "exactly";
	if (examination->cuda_graph)
		return "it came from a CUDA graph, and differs from what the kernels give without "
		       "one";
	return "it differs from what the kernels gave when they were run again";
}

static json_t *close_trial_driver(struct examination *examination)
{
	struct trial_driver *trial_driver = &examination->trial_driver;
	const struct trial *trial = &trial_driver->trial;
	int64_t tensor = examination->on_trial;
	struct evidence *evidence = &examination->call_evidence.evidence_list.items[tensor];
	json_t *entry = call_evidence_entry(&examination->call_evidence, tensor);

	accusation_take_trial(&examination->call_evidence.evidence_list, tensor, trial);
	// How far two runs are apart is not the last op's own error.
	bool rerun_differs =
		trial->facts.other_run && field_flag(trial_driver->observation.message, "listed");
	bool other_draws = trial->outcome == TRIAL_OTHER_DRAWS;
	if (!other_draws && trial->outcome != TRIAL_UNDECIDED && !rerun_differs) {
		evidence->own = trial_driver->own;
		evidence->own.can_carry = keep_error(examination, evidence);
		json_object_set_new(entry, "own_error", json_finite(evidence->own.max_abs));
	}
	if (evidence->standing == STANDING_UNTRIED)
		json_object_set_new(entry, "why", json_text(why_untried(examination)));
	list_tensor(examination, tensor);
	// From here on eager follows the compiled draws, so this difference is not handed on.
	if (evidence->drew_otherwise)
		evidence->excess = 0;
	if (evidence->kind == EVIDENCE_OUTPUT) {
		const struct observation *output = &trial_driver->observation;
		struct deviation deviation =
			deviation_measure(&output->compiled, &output->eager, &output->options);
		evidence->plainly_right = deviation_is_plain(&deviation);
		if (evidence->standing == STANDING_CLEARED && !evidence->drew_otherwise)
			deviation_remember(
				phase_history(examination->call_evidence.phase, output->message),
				&deviation);
	}

	json_t *request = json_pack(
		"{s:s, s:I, s:b, s:b, s:b, s:b}", "do", "continue", "id", (json_int_t)tensor,
		"adopt", accusation_adopt(evidence), "keep", evidence->own.can_carry, "agreed",
		!other_draws && trial->outcome == TRIAL_CLEARED, "pin", other_draws);
	bool wanted = examination->importance > IMPORTANCE_AGREES ||
		      examination->setting.options->all_inputs;
	json_object_set_new(request, "inputs",
			    json_boolean(wanted && capture_wants(capture_of(examination),
								 examination->importance)));
	trial_driver_deinit(trial_driver);
	examination->on_trial = NOBODY;
	return request;
}

static json_t *continue_trial_driver(struct examination *examination)
{
	json_t *request = trial_driver_request(&examination->trial_driver);
	return request ? request : close_trial_driver(examination);
}

// The script's outputs came from the real pass, and are replayed from the second one. A GPU is not
// presumed to repeat itself unless digests show that it did.
static bool runs_may_differ(const struct examination *examination)
{
	return !examination->reproduced || examination->cuda_graph ||
	       (!examination->setting.real_pass && examination->call_evidence.phase->has_triton);
}

static json_t *open_trial_driver(struct examination *examination)
{
	const struct observation *observation = &examination->trial_driver.observation;
	struct evidence_list *evidence_list = &examination->call_evidence.evidence_list;
	int64_t tensor = call_evidence_add(&examination->call_evidence, observation);
	struct evidence *evidence = &evidence_list->items[tensor];
	bool other_run = evidence->kind == EVIDENCE_OUTPUT && runs_may_differ(examination);
	evidence->doubtful |= other_run;

	struct trial_facts facts = {
		.equals_eager = comparison_is_exact(&observation->against_eager),
		.from_buffers = field_flag(observation->message, "from_buffers"),
		.other_run = other_run,
	};
	accusation_prepare(evidence_list, tensor, &facts);
	trial_driver_begin(&examination->trial_driver, &facts);
	examination->on_trial = tensor;
	return continue_trial_driver(examination);
}

// A read is listed only if it differs from what was written.
static void take_read(struct examination *examination)
{
	struct trial_driver *trial_driver = &examination->trial_driver;
	const struct observation *read = &trial_driver->observation;
	if (!compare_possible(&read->compiled, &read->written) ||
	    !compare(&read->compiled, &read->written, &read->options).out_of_tolerance)
		return;
	int64_t tensor = call_evidence_add(&examination->call_evidence, read);
	if (field_flag(read->message, "trusted")) {
		examination->call_evidence.evidence_list.items[tensor].standing = STANDING_MISREAD;
		trial_driver_describe_misread(trial_driver);
	}
	list_tensor(examination, tensor);
}

json_t *examination_on_tensor(struct examination *examination, json_t *message)
{
	const struct examination_setting *setting = &examination->setting;
	struct trial_driver *trial_driver = &examination->trial_driver;
	struct observation *observation = &trial_driver->observation;
	trial_driver_deinit(trial_driver);
	examination->on_trial = NOBODY;
	auto_error struct error *err =
		observation_init(observation, message, setting->pid, setting->options);
	const char *kind = field_string(message, "kind");
	json_t *request = NULL;

	if (err) {
		auto_json json_t *place = json_copy(examination->call_evidence.call);
		fields_copy(place, message, (const char *const[]){ "op", NULL });
		if (strcmp(kind, "output") == 0)
			graphs_leave_open(setting->graphs, place, "an output", err->message);
		else
			graphs_unchecked(setting->graphs, place, "a tensor", err->message);
	} else if (strcmp(kind, "inner") == 0) {
		auto_json json_t *entry = call_evidence_make_entry(&examination->call_evidence, observation);
		observation_store(observation, entry, capture_of(examination), IMPORTANCE_AGREES);
	} else if (strcmp(kind, "read") == 0) {
		take_read(examination);
	} else if (observation->comparable && field_flag(message, "trusted")) {
		return open_trial_driver(examination);
	} else {
		int64_t tensor = call_evidence_add(&examination->call_evidence, observation);
		list_tensor(examination, tensor);
		request = json_pack("{s:s, s:I}", "do", "continue", "id", (json_int_t)tensor);
	}
	trial_driver_deinit(trial_driver);
	return request;
}

json_t *examination_on_replayed(struct examination *examination, json_t *message)
{
	if (examination->on_trial == NOBODY)
		return NULL;
	trial_driver_take(&examination->trial_driver, examination->setting.pid, message);
	return continue_trial_driver(examination);
}

json_t *examination_on_forms(struct examination *examination, json_t *message)
{
	accusation_find(&examination->call_evidence.evidence_list);
	call_evidence_add_forms(&examination->call_evidence, examination->setting.pid, message);
	return NULL;
}

static void conclude(struct examination *examination, bool found)
{
	struct graphs *graphs = examination->setting.graphs;
	examination->over = true;
	examination->draft &= !found;
	if (examination->outputs_due != NOBODY) {
		findings_close_entry(&examination->call_evidence, examination->outputs_due);
		graphs->calls_repeated += examination->draft;
	}
	examination->call_evidence.phase->repeats += examination->later && !found;
}

static json_t *next_experiment(struct examination *examination)
{
	static const char *const names[] = {
		[EXPERIMENT_ERROR] = "error",
		[EXPERIMENT_UNROUNDED] = "unrounded",
		[EXPERIMENT_INPUTS] = "inputs",
	};
	struct rounding *rounding = &examination->rounding;
	struct experiment next;
	if (rounding_next(rounding, &examination->call_evidence.evidence_list, &next))
		return json_pack("{s:s, s:s, s:o, s:o}", "do", "carry", "what", names[next.kind],
				 "ids", json_integers(next.tensors.items, next.tensors.count),
				 "outputs",
				 json_integers(rounding->outputs.items, rounding->outputs.count));
	rounding_find(rounding, &examination->call_evidence.evidence_list);
	bool found = findings_record(&examination->call_evidence);
	conclude(examination, found);
	bool described = examination->call_evidence.phase->graph->recipe_call ==
			 field_integer(examination->call_evidence.call, "call", 0);
	return found && !described ? json_pack("{s:s}", "do", "recipe") : NULL;
}

json_t *examination_on_examined(struct examination *examination, json_t *message)
{
	struct call_evidence *call_evidence = &examination->call_evidence;
	examination->outputs_due = field_integer(message, "outputs", NOBODY);
	json_t *ops = json_array();
	size_t i;
	json_t *op;
	json_array_foreach (field(message, "ops"), i, op)
		json_array_append_new(ops, call_evidence_place(call_evidence, json_integer_value(op)));
	if (examination->twins_spared)
		note_unchecked(
			examination, "the values fused in kernels whose buffers are right",
			"their ops were checked together, at those buffers; --taps all shows each");
	json_array_foreach (field(message, "unreached"), i, op) {
		auto_json json_t *place = json_copy(call_evidence->call);
		json_object_set(place, "op", op);
		graphs_unchecked(call_evidence->graphs, place, "an op",
				  "nothing that was seen depends on it");
	}
	json_t *update =
		json_pack("{s:I, s:I, s:b, s:b, s:o}", "id", (json_int_t)examination->id, "twins",
			  (json_int_t)examination->twins, "faithful", examination->faithful,
			  "reproduced", examination->reproduced, "ops", ops);
	json_object_set_new(
		update, "ops_checked",
		json_integer((json_int_t)(json_array_size(ops) -
					  json_array_size(field(message, "unreached")))));
	json_object_set_new(update, "twins_spared", json_integer(examination->twins_spared));
	fields_copy(update, message, (const char *const[]){ "values", "values_seen", NULL });
	capture_record(capture_of(examination), "call_update", update);

	accusation_find(&call_evidence->evidence_list);
	// Gradients that follow a faulty forward differ for that reason.
	if (!call_evidence->phase->backward || !call_evidence->phase->graph->phases[0].faulty)
		rounding_init(&examination->rounding, &call_evidence->evidence_list);
	return next_experiment(examination);
}

static struct error *add_effect(const struct examination_setting *setting, const json_t *triple,
				struct effect *effect)
{
	auto_tensor struct tensor carried = { 0 };
	auto_tensor struct tensor eager = { 0 };
	auto_tensor struct tensor compiled = { 0 };
	TRY(remote_tensor(setting->pid, remote_address(triple, 0), &carried));
	TRY(remote_tensor(setting->pid, remote_address(triple, 1), &eager));
	TRY(remote_tensor(setting->pid, remote_address(triple, 2), &compiled));
	if (!compare_possible(&carried, &eager) || !compare_possible(&compiled, &carried))
		return error_format("the outputs changed shape");
	struct compare_options how = { .tolerance = tolerance_for(setting->options, eager.dtype) };
	struct comparison moved = compare(&carried, &eager, &how);
	bool finite = !moved.nan_mismatches && !moved.inf_mismatches;
	effect->max_abs = fmax(effect->max_abs, finite ? moved.abs.value : INFINITY);
	effect->excess = fmax(effect->excess, comparison_excess(&moved));
	effect->still_out += compare(&compiled, &carried, &how).out_of_tolerance;
	return NULL;
}

json_t *examination_on_carried(struct examination *examination, json_t *message)
{
	struct effect effect = { .measured = field(message, "triples") != NULL };
	size_t i;
	json_t *triple;
	json_array_foreach (field(message, "triples"), i, triple) {
		auto_error struct error *err = add_effect(&examination->setting, triple, &effect);
		effect.measured &= !err;
	}
	rounding_take(&examination->rounding, &examination->call_evidence.evidence_list, &effect);
	return next_experiment(examination);
}
