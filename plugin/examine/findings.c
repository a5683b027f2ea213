#include "examine/findings.h"

#include "capture/journal.h"
#include "report/explain.h"
#include "examine/kernel_facts.h"
#include "util/text.h"
#include "verdict/closing.h"
#include "verdict/rounding.h"

#include <math.h>

static const char *const fault_names[] = {
	[FAULT_VALUES] = "values",
	[FAULT_READ] = "read",
	[FAULT_OVERWRITTEN] = "overwritten",
	[FAULT_ZERO_SIGN] = "zero_sign",
	[FAULT_DTYPE] = "dtype",
	[FAULT_SHAPE] = "shape",
	[FAULT_STRIDES] = "strides",
	[FAULT_ALIAS] = "alias",
	[FAULT_IDENTITY] = "identity",
	[FAULT_INPUT_CHANGED] = "input_changed",
	[FAULT_NUMBER] = "number",
	[FAULT_DRAWS] = "draws",
	[FAULT_AMPLIFIED] = "amplified",
	[FAULT_UNPLACED] = "unplaced",
	[FAULT_UNEXPLAINED] = "unexplained",
};

static const char *const stage_names[] = {
	[STAGE_UNKNOWN] = NULL,	     [STAGE_TRACING] = "tracing", [STAGE_PASS] = "pass",
	[STAGE_CODEGEN] = "codegen", [STAGE_CACHE] = "cache",
};

static json_t *places_of(const struct call_evidence *call_evidence, const struct numbers *ops)
{
	json_t *places = json_array();
	for (size_t i = 0; i < ops->count; i++)
		json_array_append_new(places, call_evidence_place(call_evidence, ops->items[i]));
	return places;
}

static json_t *sources_of(const struct call_evidence *call_evidence, const struct diagnosis *finding)
{
	json_t *sources = json_array();
	for (size_t i = 0; i < finding->n_sources; i++) {
		const struct error_source *source = &finding->sources[i];
		const struct evidence *evidence = &call_evidence->evidence_list.items[source->tensor];
		const char *rounding = evidence_adds_rounding(evidence) ? "added" : NULL;
		bool skips = evidence_skips_rounding(evidence) ||
			     (finding->skips_explain && evidence->half);
		json_t *item = journal_place(call_evidence_entry(call_evidence, source->tensor));
		json_object_update_new(
			item,
			json_pack("{s:o, s:o, s:s?, s:b, s:o, s:o}", "effect",
				  json_finite(source->effect), "own_error",
				  json_finite(isinf(evidence->own.max_ulp) ? INFINITY
									   : evidence->own.max_abs),
				  "rounding", skips ? "skipped" : rounding, "less_accurate",
				  !skips && evidence_is_less_accurate(evidence), "compiled_rms",
				  json_finite(evidence->own.compiled_rms), "eager_rms",
				  json_finite(evidence->own.eager_rms)));
		fields_copy(item, call_evidence_entry(call_evidence, source->tensor),
			    (const char *const[]){ "cause", NULL });
		json_object_set_new(item, "unseen_ops",
				    json_integer((json_int_t)evidence->hidden.count));
		json_array_append_new(sources, item);
	}
	return sources;
}

// What maintainers ask for: the compiled output's error against float64, over eager's.
static json_t *float64_ratio(const struct call_evidence *call_evidence)
{
	double worst = NAN;
	for (size_t i = 0; i < call_evidence->evidence_list.count; i++) {
		const struct evidence *evidence = &call_evidence->evidence_list.items[i];
		if (evidence->kind != EVIDENCE_OUTPUT || !evidence->out_of_tolerance)
			continue;
		const json_t *entry = call_evidence_entry(call_evidence, (int64_t)i);
		const json_t *compiled = field(entry, "compiled_vs_float64");
		const json_t *eager = field(entry, "eager_vs_float64");
		// An RMS leaves these out, and would flatter the side that has them.
		if (field_integer(compiled, "not_finite", 0) ||
		    field_integer(eager, "not_finite", 0))
			return json_null();
		worst = fmax(worst, field_number(compiled, "rms") / field_number(eager, "rms"));
	}
	return json_finite(isinf(worst) ? NAN : worst);
}

static json_t *other_form(const struct call_evidence *call_evidence, const json_t *form, const char *key,
			  size_t side, int64_t own)
{
	int64_t at = json_integer_value(json_array_get(field(form, key), side));
	const json_t *other = json_array_get(call_evidence->forms, (size_t)at);
	if (at == own)
		return json_null();
	return json_sprintf("%s %lld", field_string(other, "role"),
			    (long long)field_integer(other, "position", 0));
}

static json_t *form_of(const struct call_evidence *call_evidence, const struct diagnosis *finding)
{
	const json_t *form = json_array_get(call_evidence->forms, (size_t)finding->form);
	json_t *described = json_object();
	fields_copy(described, form, (const char *const[]){ "role", "position", NULL });
	const char *key = finding->fault == FAULT_IDENTITY ? "object" : "memory";
	bool shares = finding->fault == FAULT_ALIAS || finding->fault == FAULT_IDENTITY;
	const json_t *pair = field(form, fault_names[finding->fault]);
	for (size_t side = 0; side < 2; side++) {
		json_t *value = shares ? other_form(call_evidence, form, key, side, finding->form)
				       : json_incref(json_array_get(pair, side));
		json_object_set_new(described, side ? "eager" : "compiled", value);
	}
	return described;
}

static json_t *ops_of_number(const struct call_evidence *call_evidence, const struct diagnosis *finding)
{
	json_t *places = json_array();
	size_t i;
	json_t *op;
	json_array_foreach (field(json_array_get(call_evidence->forms, (size_t)finding->form), "ops"), i,
			    op)
		json_array_append_new(places, call_evidence_place(call_evidence, json_integer_value(op)));
	return places;
}

static void add_tensor_facts(json_t *record, const struct call_evidence *call_evidence,
			     const struct diagnosis *finding)
{
	const json_t *entry = call_evidence_entry(call_evidence, finding->tensor);
	const json_t *other = call_evidence_entry(call_evidence, finding->other);
	fields_copy(record, entry, (const char *const[]){ "kernel", "damage", "own_error", NULL });
	json_object_set(record, "tensor", field(entry, "id") ? field(entry, "id") : json_null());
	if (!entry)
		return;
	const struct evidence *evidence = &call_evidence->evidence_list.items[finding->tensor];
	json_object_set_new(record, "ops", places_of(call_evidence, &evidence->ops));
	if (finding->fault == FAULT_READ) {
		json_t *read = journal_place(other);
		fields_copy(read, other,
			    (const char *const[]){ "read_by", "written_by", "damage", NULL });
		json_object_set_new(read, "folded", json_boolean(finding->folded));
		json_object_set_new(record, "read", read);
	} else if (finding->fault == FAULT_AMPLIFIED) {
		double before = field_number(other, "max_abs");
		json_object_update_new(
			record,
			json_pack(
				"{s:o, s:o, s:o, s:o, s:I}", "difference_in", json_finite(before),
				"difference_out", json_finite(evidence->max_abs), "gain",
				json_finite(before > 0 ? evidence->max_abs / before : NAN),
				"noise_floor",
				json_finite(finding->noise_floor < 0 ? NAN : finding->noise_floor),
				"sources_unmeasured", (json_int_t)finding->n_unmeasured));
	} else if (finding->fault == FAULT_UNEXPLAINED || finding->fault == FAULT_DRAWS) {
		json_object_set_new(record, "at", journal_place(entry));
		fields_copy(record, entry, (const char *const[]){ "why", NULL });
	}
}

static json_t *stray_finding(const struct call_evidence *call_evidence, const json_t *stray)
{
	json_t *finding = kernel_finding(call_evidence->graphs, "miscompile", stray);
	auto_free char *name = kernel_finding_at_argument(
		finding, call_evidence->graphs, stray, (size_t)field_integer(stray, "argument", 0));
	int64_t offset = field_integer(stray, "offset", 0);
	int64_t bytes = field_integer(stray, "bytes", 0);
	auto_free char *summary = xasprintf(
		"%s %s outside its buffers: %s has %s bytes, and it touches the byte at offset %s.",
		field_string(finding, "kernel"), field_flag(stray, "write") ? "writes" : "reads",
		name, text_count(bytes).text, text_count(offset).text);
	json_object_update_new(finding,
			       json_pack("{s:s, s:s, s:o}", "fault", "out_of_bounds", "stage",
					 "codegen", "summary", json_text(summary)));
	return finding;
}

// Where wrong values were located in the same kernel, its straying is evidence of that one fault.
static void claim_stray(json_t *record, const struct call_evidence *call_evidence,
			const struct diagnosis *finding)
{
	const json_t *tensors[] = { call_evidence_entry(call_evidence, finding->tensor),
				    call_evidence_entry(call_evidence, finding->other) };
	for (size_t i = json_array_size(call_evidence->strays);
	     finding->verdict == VERDICT_MISCOMPILE && i-- > 0;) {
		const json_t *stray = json_array_get(call_evidence->strays, i);
		if (!json_equal(field(stray, "launch"), field(tensors[0], "launch")) &&
		    !json_equal(field(stray, "launch"), field(tensors[1], "launch")))
			continue;
		auto_json json_t *own = stray_finding(call_evidence, stray);
		json_object_set(record, "stray", field(own, "summary"));
		json_object_set_new(call_evidence->phase->found, field_string(own, "kernel"),
				    json_true());
		json_array_remove(call_evidence->strays, i);
	}
}

static bool record_strays(struct call_evidence *call_evidence)
{
	bool any = false;
	size_t i;
	json_t *stray;
	json_array_foreach (call_evidence->strays, i, stray) {
		auto_json json_t *finding = stray_finding(call_evidence, stray);
		if (field(call_evidence->phase->found, field_string(finding, "kernel")))
			continue;
		json_object_set_new(call_evidence->phase->found, field_string(finding, "kernel"),
				    json_true());
		explain_kernel_finding(finding);
		capture_keep_draft(call_evidence->graphs->capture);
		capture_record(call_evidence->graphs->capture, "finding", take(finding));
		any = true;
	}
	return any;
}

static json_t *finding_to_json(const struct call_evidence *call_evidence, const struct diagnosis *finding)
{
	const json_t *first = call_evidence_entry(call_evidence, evidence_list_first_divergence(&call_evidence->evidence_list));
	enum stage stage = finding->stage;
	if (call_evidence->phase->stale && stage != STAGE_TRACING && stage != STAGE_PASS &&
	    (finding->verdict == VERDICT_MISCOMPILE || finding->fault == FAULT_UNPLACED))
		stage = STAGE_CACHE;
	auto_json json_t *call = graphs_place(call_evidence->graphs, call_evidence->call, NOBODY);
	json_t *record = json_pack(
		"{s:s, s:s, s:s?, s:o, s:o, s:o, s:o}", "verdict", verdict_name(finding->verdict),
		"fault", fault_names[finding->fault], "stage", stage_names[stage], "culprit",
		call_evidence_place(call_evidence, finding->culprit), "first_divergence",
		first ? journal_divergence_place(first) : json_null(), "sources",
		sources_of(call_evidence, finding), "float64_ratio",
		finding->verdict == VERDICT_RNG ? json_null() : float64_ratio(call_evidence));
	fields_copy(record, call, (const char *const[]){ "graph", "call", "phase", NULL });
	add_tensor_facts(record, call_evidence, finding);
	if (finding->form != NOBODY)
		json_object_set_new(record, "form", form_of(call_evidence, finding));
	if (finding->fault == FAULT_NUMBER)
		json_object_set_new(record, "ops", ops_of_number(call_evidence, finding));
	claim_stray(record, call_evidence, finding);
	explain_finding(record);
	return record;
}

static void keep_file(const struct call_evidence *call_evidence, int64_t tensor)
{
	int64_t id = field_integer(call_evidence_entry(call_evidence, tensor), "id", -1);
	if (id >= 0)
		capture_promote(call_evidence->graphs->capture, id);
}

static void settle_phase(struct phase *phase, const struct diagnosis *finding)
{
	if (finding->verdict == VERDICT_MISCOMPILE || finding->fault == FAULT_UNPLACED) {
		phase->faulty = true;
		phase->settled = "a fault has been found in it already";
	}
	phase->graph->random |= finding->verdict == VERDICT_RNG;
	phase->amplifies |= finding->fault == FAULT_AMPLIFIED;
}

static void note_doubts(const struct call_evidence *call_evidence)
{
	for (size_t i = 0; i < call_evidence->evidence_list.count; i++) {
		const struct evidence *evidence = &call_evidence->evidence_list.items[i];
		const char *why =
			json_string_value(field(call_evidence_entry(call_evidence, (int64_t)i), "why"));
		if (!why || (evidence->kind == EVIDENCE_OUTPUT && call_evidence->phase->faulty))
			continue;
		auto_json json_t *place = json_copy(call_evidence->call);
		json_object_set_new(place, "op", json_integer(evidence->op));
		graphs_unchecked(call_evidence->graphs, place, "whether an op is at fault", why);
	}
}

static void give_reasons(struct call_evidence *call_evidence)
{
	for (size_t i = 0; i < call_evidence->evidence_list.count; i++) {
		const char *why = NULL;
		enum standing standing = call_evidence->evidence_list.items[i].standing;
		if (standing == STANDING_AWAITS_BUFFER)
			why = "its tap is further out than rounding explains, but no buffer is";
		else if (standing == STANDING_AWAITS_OUTPUT)
			why = "the compiler has other values in its place, but the outputs are as "
			      "near as"
			      " rounding explains; it may have been folded into another op";
		if (why)
			json_object_set_new(call_evidence_entry(call_evidence, (int64_t)i), "why",
					    json_string(why));
	}
}

bool findings_record(struct call_evidence *call_evidence)
{
	struct phase *phase = call_evidence->phase;
	bool any = false;
	give_reasons(call_evidence);
	for (size_t i = 0; i < call_evidence->evidence_list.n_findings; i++) {
		const struct diagnosis *finding = &call_evidence->evidence_list.findings[i];
		settle_phase(phase, finding);
		// One account of a graph's rounding is enough, whichever op amplifies it this time.
		auto_free char *key = xasprintf(
			"%s %lld", verdict_name(finding->verdict),
			finding->fault == FAULT_AMPLIFIED ? 0 : (long long)finding->culprit);
		struct phase *owner =
			finding->fault == FAULT_DRAWS ? &phase->graph->phases[0] : phase;
		if (field(owner->found, key))
			continue;
		json_object_set_new(owner->found, key, json_true());
		any = true;
		capture_keep_draft(call_evidence->graphs->capture);
		keep_file(call_evidence, finding->tensor);
		keep_file(call_evidence, finding->other);
		keep_file(call_evidence, evidence_list_first_divergence(&call_evidence->evidence_list));
		for (size_t s = 0; s < finding->n_sources; s++)
			keep_file(call_evidence, finding->sources[s].tensor);
		capture_record(call_evidence->graphs->capture, "finding",
			       finding_to_json(call_evidence, finding));
	}
	any |= record_strays(call_evidence);
	note_doubts(call_evidence);
	return any;
}

void findings_close_entry(const struct call_evidence *call_evidence, int64_t outputs_due)
{
	int64_t obstacle = closing_find_obstacle(&call_evidence->evidence_list);
	bool all_shown =
		call_evidence->forms && (int64_t)closing_count_outputs(&call_evidence->evidence_list) >= outputs_due;
	if (obstacle != NOBODY) {
		const struct evidence *evidence = &call_evidence->evidence_list.items[obstacle];
		const char *why = json_string_value(field(call_evidence_entry(call_evidence, obstacle), "why"));
		auto_json json_t *place = json_copy(call_evidence->call);
		json_object_set_new(place, "op", json_integer(evidence->op));
		if (evidence->draws_lost)
			why = "the ops before it follow random draws that eager could not be given";
		graphs_leave_open(call_evidence->graphs, place, "an output that differs from eager's",
				   why ? why : "it was neither cleared nor traced to an op");
	} else if (all_shown || call_evidence->phase->faulty) {
		graphs_close(call_evidence->graphs, call_evidence->call);
	} else {
		graphs_leave_open(call_evidence->graphs, call_evidence->call, "its results",
				   "some of them could not be compared with eager's");
	}
}
