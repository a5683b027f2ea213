#include "model/finding.h"

#include "util/json.h"

static bool read_form_value(const json_t *json, struct arena *arena, void *ret)
{
	struct form_value *value = ret;
	value->none = json_is_null(json);
	auto_error struct error *err =
		json_is_string(json)
			? record_read(&text_type, json, READ_STRICT, arena, (void *)&value->text)
			: record_read(&numbers_or_null_type, json, READ_STRICT, arena,
				      &value->sizes);
	return !err;
}

static json_t *write_form_value(const void *given)
{
	const struct form_value *value = given;
	if (value->text)
		return json_text(value->text);
	return value->none || value->sizes.items
		       ? record_write(&numbers_or_null_type, &value->sizes)
		       : NULL;
}

static const struct type form_value_type = { TYPE_CUSTOM, sizeof(struct form_value),
					     .read = read_form_value, .write = write_form_value };

// Which findings have which fields.

static enum fault fault_of(const void *finding)
{
	return ((const struct finding *)finding)->fault;
}

static bool of_kernel(const void *finding)
{
	return fault_is_of_kernel(fault_of(finding));
}

static bool not_of_kernel(const void *finding)
{
	return !of_kernel(finding);
}

static bool of_exception(const void *finding)
{
	return fault_of(finding) == FAULT_EXCEPTION;
}

static bool of_capture(const void *finding)
{
	return fault_of(finding) == FAULT_CAPTURED;
}

static bool of_tensor(const void *finding)
{
	return !of_kernel(finding) && !of_exception(finding) && !of_capture(finding) &&
	       fault_of(finding) != FAULT_REGISTRATION;
}

static bool of_tensor_or_kernel(const void *finding)
{
	return of_tensor(finding) || of_kernel(finding);
}

static bool of_amplifier(const void *finding)
{
	return fault_of(finding) == FAULT_AMPLIFIED;
}

static bool of_untried(const void *finding)
{
	return of_tensor(finding) && ((const struct finding *)finding)->at;
}

static bool of_stopped_kernel(const void *finding)
{
	return fault_of(finding) == FAULT_SIGNAL || fault_of(finding) == FAULT_HANG;
}

static bool is_essential(const void *unchecked)
{
	return ((const struct unchecked *)unchecked)->essential;
}

// clang-format off
static CHOICE_TYPE(narrowing, [NARROWING_SKIPPED] = "skipped", [NARROWING_ADDED] = "added");

RECORD_TYPE(source,
	FLATTENED(source, place, place),
	NULLABLE(source, effect),
	NULLABLE(source, own_error),
	CHOICE(source, rounding, narrowing),
	FIELD(source, less_accurate),
	NULLABLE(source, compiled_rms),
	NULLABLE(source, eager_rms),
	CHOICE(source, cause, cause),
	FIELD(source, unseen_ops));

static RECORD_TYPE(wrong_read,
	FLATTENED(wrong_read, place, place),
	NESTED(wrong_read, read_by, place),
	NESTED(wrong_read, written_by, place),
	NESTED(wrong_read, damage, damage),
	FIELD(wrong_read, folded),
	FIELD(wrong_read, overwritten, OPTIONAL));

static RECORD_TYPE(wrong_form,
	FIELD(wrong_form, role),
	FIELD(wrong_form, position),
	NESTED(wrong_form, compiled, form_value),
	NESTED(wrong_form, eager, form_value));

static RECORD_TYPE(configuration,
	FIELD(configuration, settings),
	FIELD(configuration, chosen),
	FIELD(configuration, wrong));

static CHOICE_TYPE(proof,
	[PROOF_FLOAT64] = "float64",
	[PROOF_STEP] = "step",
	[PROOF_EXACT_SUM] = "exact_sum");

static RECORD_TYPE(logits,
	FLATTENED(logits, place, place),
	FIELD(logits, classes),
	FIELD(logits, positions),
	FIELD(logits, top1_agrees));

RECORD_TYPE(finding,
	CHOICE(finding, verdict, verdict, .required = true),
	CHOICE(finding, fault, fault),
	CHOICE(finding, stage, stage, .due = of_tensor),
	CHOICE(finding, proof, proof, OPTIONAL),
	NESTED(finding, culprit, place),
	NESTED(finding, first_divergence, divergence, .due = of_tensor),
	LISTED(finding, sources, source, .due = not_of_kernel),
	NULLABLE(finding, float64_ratio, .due = of_tensor),
	FLATTENED(finding, call, call_key),
	FLATTENED(finding, occasion, occasion),
	NULLABLE(finding, kernel, .due = of_tensor_or_kernel),
	NESTED(finding, damage, damage, .due = of_tensor),
	NULLABLE(finding, own_error, .due = of_tensor),
	NULLABLE(finding, tensor, .due = of_tensor),
	LISTED(finding, ops, place, OPTIONAL),
	NESTED(finding, read, wrong_read, OPTIONAL),
	NESTED(finding, form, wrong_form, OPTIONAL),
	NULLABLE(finding, stray, OPTIONAL),
	LISTED(finding, configurations, configuration, OPTIONAL),
	NULLABLE(finding, difference_in, .due = of_amplifier),
	NULLABLE(finding, difference_out, .due = of_amplifier),
	NULLABLE(finding, gain, .due = of_amplifier),
	NULLABLE(finding, noise_floor, .due = of_amplifier),
	FIELD(finding, sources_unmeasured, .due = of_amplifier),
	CHOICE(finding, concern, concern, OPTIONAL),
	NULLABLE(finding, output_difference, OPTIONAL),
	NULLABLE(finding, output_share, OPTIONAL),
	NESTED(finding, logits, logits, OPTIONAL),
	NESTED(finding, at, place, OPTIONAL),
	NULLABLE(finding, why, .due = of_untried),
	FIELD(finding, exception, .due = of_exception),
	FIELD(finding, compiling, .due = of_exception),
	FIELD(finding, captured, .due = of_capture),
	FIELD(finding, uncompiled, .due = of_capture),
	NESTED(finding, difference, difference, OPTIONAL),
	NESTED(finding, breach, breach, OPTIONAL),
	NULLABLE(finding, launch, .due = of_kernel),
	NULLABLE(finding, kernel_line, OPTIONAL),
	FIELD(finding, kernel_text, OPTIONAL),
	FIELD(finding, inputs_saved, .due = of_stopped_kernel),
	FIELD(finding, summary),
	FIELD(finding, evidence));

RECORD_TYPE(unchecked,
	FIELD(unchecked, what),
	FIELD(unchecked, why),
	FIELD(unchecked, essential),
	NULLABLE(unchecked, remedy, .due = is_essential),
	FLATTENED(unchecked, place, place),
	FLATTENED(unchecked, occasion, occasion));

RECORD_TYPE(not_finite,
	FIELD(not_finite, nan),
	FIELD(not_finite, compiled),
	FIELD(not_finite, eager),
	FLATTENED(not_finite, place, place),
	FLATTENED(not_finite, occasion, occasion),
	FIELD(not_finite, unseen_ops),
	NULLABLE(not_finite, tensor),
	NULLABLE(not_finite, input),
	NESTED(not_finite, infinity, place));
