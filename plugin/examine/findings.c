#include "examine/findings.h"

#include "examine/kernel_facts.h"
#include "examine/occasions.h"
#include "examine/tuning.h"
#include "examine/unchecked.h"
#include "report/explain.h"
#include "util/text.h"
#include "verdict/accusation.h"
#include "verdict/closing.h"
#include "verdict/kernel_faults.h"

#include <math.h>

static struct source describe_source(const struct call_evidence *call,
				     const struct diagnosis *diagnosis,
				     const struct error_source *source)
{
	const struct evidence *evidence = &call->evidence.items[source->tensor];
	const struct tensor_record *record = &call->records.items[source->tensor];
	bool skips =
		evidence_skips_rounding(evidence) || (diagnosis->skips_explain && evidence->half);
	enum narrowing otherwise =
		evidence_adds_rounding(evidence) ? NARROWING_ADDED : NARROWING_SAME;
	return (struct source){
		.place = record->place,
		.effect = source->effect,
		.own_error = isinf(evidence->own.max_ulp) ? INFINITY : evidence->own.max_abs,
		.rounding = skips ? NARROWING_SKIPPED : otherwise,
		.less_accurate = !skips && evidence_is_less_accurate(evidence),
		.compiled_rms = evidence->own.compiled_rms,
		.eager_rms = evidence->own.eager_rms,
		.cause = record->cause,
		.unseen_ops = (int64_t)evidence->hidden.count,
	};
}

// What maintainers ask for: the compiled output's error against float64, over eager's.
static double float64_ratio(const struct call_evidence *call)
{
	double worst = NAN;
	foreach (record, call->records) {
		const struct float64_error *compiled = record->compiled_vs_float64;
		const struct float64_error *eager = record->eager_vs_float64;
		if (record->kind != TENSOR_OUTPUT || !record->out_of_tolerance || !compiled ||
		    !eager)
			continue;
		// An RMS leaves these out, and would flatter the side that has them.
		if (compiled->not_finite || eager->not_finite)
			return NAN;
		worst = fmax(worst, compiled->rms / eager->rms);
	}
	return isinf(worst) ? NAN : worst;
}

static struct form_value in_words(const char *text)
{
	return (struct form_value){ .text = *text ? text : NULL, .none = !*text };
}

// The input or output at position `at`, unless that is the diagnosis's own.
static struct form_value other_form(const struct call_evidence *call,
				    const struct diagnosis *diagnosis, int64_t at)
{
	const struct form_facts **other = list_at(call->forms.forms, at);
	if (at == diagnosis->form || !other || !*other)
		return in_words("");
	return in_words(arena_printf(call->arena, "%s %lld",
				     choice_name(&output_role_type, (*other)->role),
				     (long long)(*other)->position));
}

static void add_form(struct finding *finding, const struct call_evidence *call,
		     const struct diagnosis *diagnosis)
{
	const struct form_facts *facts = call->forms.forms.items[diagnosis->form];
	enum fault fault = diagnosis->fault;
	struct wrong_form form = { choice_name(&output_role_type, facts->role),
				   .position = facts->position };
	if (fault == FAULT_ALIAS || fault == FAULT_IDENTITY) {
		const struct integer_sides *first =
			fault == FAULT_ALIAS ? facts->memory : facts->object;
		form.compiled = other_form(call, diagnosis, first->compiled);
		form.eager = other_form(call, diagnosis, first->eager);
	} else if (fault == FAULT_SHAPE || fault == FAULT_STRIDES) {
		const struct sizes_sides *sizes =
			fault == FAULT_SHAPE ? facts->shape : facts->strides;
		form.compiled.sizes = sizes->compiled;
		form.eager.sizes = sizes->eager;
	} else if (fault == FAULT_DTYPE || fault == FAULT_NUMBER) {
		const struct text_sides *texts =
			fault == FAULT_DTYPE ? facts->dtype : facts->number;
		form.compiled = in_words(texts->compiled);
		form.eager = in_words(texts->eager);
	}
	finding->form = arena_new(call->arena, form);
	if (fault == FAULT_NUMBER)
		finding->ops = graphs_places(call->graphs, call->site, facts->ops, call->arena);
}

static void add_tensor(struct finding *finding, const struct call_evidence *call,
		       const struct diagnosis *diagnosis)
{
	const struct tensor_record *record = &call->records.items[diagnosis->tensor];
	const struct evidence *evidence = &call->evidence.items[diagnosis->tensor];
	const struct tensor_record *other = list_at(call->records, diagnosis->other);
	if (finding->culprit && finding->culprit->op_index == record->place.op_index)
		finding->culprit = arena_new(call->arena, record->place);
	finding->kernel = record->kernel;
	finding->damage = record->damage;
	finding->proof = evidence->proof;
	finding->own_error = record->own_error;
	finding->tensor = record->id;
	if (diagnosis_shows_fault(diagnosis))
		finding->configurations = tuning_describe(call, record->launch);
	finding->ops = graphs_places(call->graphs, call->site, evidence->ops, call->arena);
	if (diagnosis->fault == FAULT_READ && other) {
		struct wrong_read read = {
			other->place,
			other->read_by,
			other->written_by,
			other->damage,
			diagnosis->folded,
			call->evidence.items[diagnosis->other].overwriter != NOBODY
		};
		finding->read = arena_new(call->arena, read);
	} else if (diagnosis->fault == FAULT_AMPLIFIED) {
		double before = other ? fmax(other->max_abs, 0) : 0;
		finding->difference_in = before;
		finding->difference_out = evidence->max_abs;
		finding->gain = before > 0 ? evidence->max_abs / before : NAN;
		finding->noise_floor = diagnosis->noise_floor < 0 ? NAN : diagnosis->noise_floor;
		finding->sources_unmeasured = (int64_t)diagnosis->n_unmeasured;
	} else if (diagnosis->fault == FAULT_UNEXPLAINED || diagnosis->fault == FAULT_DRAWS) {
		finding->at = &record->place;
		finding->why = record->why;
	}
}

static void add_impact(struct finding *finding, const struct call_evidence *call)
{
	bool backward = call->site.call.phase == PHASE_BACKWARD;
	struct concern_facts facts = { backward, finding->gain, finding->float64_ratio,
				       finding->noise_floor };
	finding->concern = concern_judge(&call->impact, facts);
	finding->output_difference = call->impact.difference;
	finding->output_share = impact_share(&call->impact, backward);
	finding->logits = call->logits;
}

static struct finding out_of_bounds(const struct call_evidence *call,
				    const struct stray_message *stray)
{
	struct launch_site at = { call->site, stray->launch };
	struct finding finding = kernel_finding(call->graphs, at, FAULT_OUT_OF_BOUNDS, call->arena);
	kernel_finding_at_argument(&finding, call->graphs, at, stray->argument, call->arena);
	auto_free char *name = kernel_argument_name(call->graphs, at, stray->argument);
	finding.stage = STAGE_CODEGEN;
	finding.summary = arena_printf(
		call->arena,
		"%s %s outside its buffers: %s has %s bytes, and it touches the byte at offset %s.",
		finding.kernel, stray->write ? "writes" : "reads", name,
		text_count(stray->bytes).text, text_count(stray->offset).text);
	return finding;
}

// Such an access then gets no finding of its own.
static void add_stray(struct finding *finding, const struct call_evidence *call,
		      const struct diagnosis *diagnosis)
{
	foreach (stray, call->strays) {
		if (!kernel_access_supports(&call->evidence, diagnosis, stray->launch) ||
		    stray->launch == NOBODY)
			continue;
		struct finding own = out_of_bounds(call, stray);
		finding->stray = *finding->stray ? finding->stray : own.summary;
		history_take_out_of_bounds(call->phase->history, own.kernel);
		stray->launch = NOBODY;
	}
}

static struct finding describe(const struct call_evidence *call, const struct diagnosis *diagnosis)
{
	const struct code_message *code = &call->phase->code;
	int64_t first = evidence_list_first_divergence(&call->evidence);
	struct finding finding = BLANK(finding);
	finding.verdict = diagnosis->verdict;
	finding.fault = diagnosis->fault;
	finding.stage = accusation_stage(diagnosis, code->cached && code->differs);
	finding.culprit = call_evidence_place(call, diagnosis->culprit);
	finding.call = call->site.call;
	if (first != NOBODY)
		finding.first_divergence = arena_new(
			call->arena, tensor_record_divergence(&call->records.items[first]));
	arena_list(call->arena, finding.sources, diagnosis->n_sources);
	for (size_t i = 0; i < diagnosis->n_sources; i++)
		finding.sources.items[finding.sources.count++] =
			describe_source(call, diagnosis, &diagnosis->sources[i]);
	finding.float64_ratio = diagnosis->verdict == VERDICT_RNG ? NAN : float64_ratio(call);
	if (diagnosis->tensor != NOBODY)
		add_tensor(&finding, call, diagnosis);
	if (diagnosis->fault == FAULT_AMPLIFIED)
		add_impact(&finding, call);
	if (diagnosis->form != NOBODY)
		add_form(&finding, call, diagnosis);
	add_stray(&finding, call, diagnosis);
	return finding;
}

static void keep_file(const struct call_evidence *call, int64_t tensor)
{
	const struct tensor_record *record = list_at(call->records, tensor);
	if (record && record->id >= 0)
		capture_promote(call->graphs->capture, record->id);
}

static void keep_files(const struct call_evidence *call, const struct diagnosis *diagnosis)
{
	keep_file(call, diagnosis->tensor);
	keep_file(call, diagnosis->other);
	keep_file(call, evidence_list_first_divergence(&call->evidence));
	for (size_t i = 0; i < diagnosis->n_sources; i++)
		keep_file(call, diagnosis->sources[i].tensor);
}

static void record(const struct call_evidence *call, struct finding finding)
{
	explain_finding(&finding, call->arena);
	capture_keep_draft(call->graphs->capture);
	occasions_add_finding(call->graphs, finding);
}

// The suspects that nothing has borne out by the end of the pass.
static void give_reasons(const struct call_evidence *call)
{
	for (size_t i = 0; i < call->evidence.count; i++) {
		struct tensor_record *record = &call->records.items[i];
		enum standing standing = call->evidence.items[i].standing;
		if (standing == STANDING_AWAITS_BUFFER)
			record->why =
				"its tap is further out than rounding explains, but no buffer is";
		else if (standing == STANDING_AWAITS_OUTPUT)
			record->why = "the compiler has other values in its place, but the outputs "
				      "are as near as"
				      " rounding explains; it may have been folded into another op";
		else
			continue;
		capture_explain_tensor(call->graphs->capture, record);
	}
}

static void note_doubts(const struct call_evidence *call)
{
	for (size_t i = 0; i < call->evidence.count; i++) {
		const struct evidence *evidence = &call->evidence.items[i];
		const char *why = call->records.items[i].why;
		if (*why && !(evidence->kind == EVIDENCE_OUTPUT && call->phase->history->faulty))
			unchecked_note(call->graphs, call->site, evidence->op,
				       "whether an op is at fault", why);
	}
}

bool findings_record(struct call_evidence *call)
{
	struct graph_phase *phase = call->phase;
	bool any = false;
	give_reasons(call);
	for (size_t i = 0; i < call->evidence.n_diagnoses; i++) {
		const struct diagnosis *diagnosis = &call->evidence.diagnoses[i];
		bool is_new =
			history_take_diagnosis(&phase->graph->histories, phase->history, diagnosis);
		if (!is_new && diagnosis->fault != FAULT_AMPLIFIED)
			continue;
		struct finding finding = describe(call, diagnosis);
		if (diagnosis->fault == FAULT_AMPLIFIED)
			is_new |= history_take_concern(phase->history, finding.concern,
						       finding.output_share);
		if (!is_new)
			continue;
		keep_files(call, diagnosis);
		record(call, finding);
		any = true;
	}
	foreach (stray, call->strays) {
		const char *kernel = phase_kernel(phase, stray->launch);
		if (!kernel || !history_take_out_of_bounds(phase->history, kernel))
			continue;
		record(call, out_of_bounds(call, stray));
		any = true;
	}
	foreach (tried, call->groups) {
		const char *kernel = phase_kernel(phase, tried->launch);
		if (!kernel || !tuning_is_latent_fault(call, tried) ||
		    !history_take_configuration(phase->history, kernel))
			continue;
		record(call, tuning_finding(call, tried));
		any = true;
	}
	tuning_note_undecided(call);
	note_doubts(call);
	return any;
}

void findings_close_entry(const struct call_evidence *call, int64_t outputs_due)
{
	int64_t obstacle = closing_find_obstacle(&call->evidence);
	if (obstacle != NOBODY) {
		const struct evidence *evidence = &call->evidence.items[obstacle];
		const char *why = call->records.items[obstacle].why;
		if (evidence->draws_lost)
			why = "the ops before it follow random draws that eager could not be given";
		unchecked_leave_open(call->graphs, call->site, evidence->op,
				     "an output that differs from eager's",
				     *why ? why : "it was neither cleared nor traced to an op");
	} else if (closing_has_seen_enough(&call->evidence, outputs_due, call->forms.forms.items,
					   call->phase->history->faulty)) {
		ledger_close_call(call->graphs, call->site.call);
	} else {
		unchecked_leave_open(call->graphs, call->site, NOBODY, "its results",
				     "some of them could not be compared with eager's");
	}
}
