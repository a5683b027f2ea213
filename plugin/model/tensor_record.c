#include "model/tensor_record.h"

#include "model/files.h"

struct divergence tensor_record_divergence(const struct tensor_record *tensor)
{
	if (!tensor->misread)
		return (struct divergence){ tensor->place, .tensor = tensor->id };
	return (struct divergence){ tensor->read_by ? *tensor->read_by : tensor->place,
				    &tensor->place, tensor->written_by, tensor->id };
}

static struct error *check_counts(const void *value)
{
	const struct tensor_record *tensor = value;
	long long id = (long long)tensor->id;
	int64_t elements = 1;
	foreach (size, tensor->shape)
		if (*size < 0 || __builtin_mul_overflow(elements, *size, &elements))
			return error_format("tensor %lld has an impossible shape", id);
	if (tensor->elements != elements || tensor->out_of_tolerance < 0 ||
	    tensor->out_of_tolerance > elements)
		return error_format("the counts of tensor %lld do not fit its shape", id);
	return NULL;
}

// clang-format off
CHOICE_TYPE(tensor_kind,
	[TENSOR_RESULT] = "result",
	[TENSOR_READ] = "read",
	[TENSOR_OUTPUT] = "output",
	[TENSOR_INNER] = "inner");

CHOICE_TYPE(held, [HELD_BUFFER] = "buffer", [HELD_FUSED] = "fused");
CHOICE_TYPE(cause, [CAUSE_TF32] = "tf32", [CAUSE_ATOMIC] = "atomic");

RECORD_TYPE(damage,
	FIELD(damage, elements),
	FIELD(damage, where),
	NULLABLE(damage, stride),
	NULLABLE(damage, worst_at),
	FIELD_AS(damage, compiled, "compiled", &spelled_number_type),
	FIELD_AS(damage, eager, "eager", &spelled_number_type),
	FIELD_AS(damage, float64, "float64", &spelled_number_type));

RECORD_TYPE(float64_error,
	NULLABLE(float64_error, max_abs),
	NULLABLE(float64_error, rms),
	FIELD(float64_error, not_finite));

CHECKED_RECORD_TYPE(tensor_record, check_counts,
	FLATTENED(tensor_record, place, place),
	CHOICE(tensor_record, kind, tensor_kind),
	NULLABLE(tensor_record, value),
	FIELD(tensor_record, trusted),
	NULLABLE(tensor_record, kernel),
	NULLABLE(tensor_record, launch),
	CHOICE(tensor_record, held, held),
	NESTED(tensor_record, read_by, place),
	NESTED(tensor_record, written_by, place),
	FIELD(tensor_record, misread),
	FIELD(tensor_record, dtype),
	FIELD(tensor_record, shape),
	FIELD(tensor_record, elements),
	FIELD(tensor_record, seen),
	FIELD(tensor_record, out_of_tolerance),
	FIELD(tensor_record, nan_mismatches),
	FIELD(tensor_record, inf_mismatches),
	FIELD(tensor_record, zero_sign_mismatches),
	NULLABLE(tensor_record, first_out_of_tolerance),
	NULLABLE(tensor_record, max_abs),
	NULLABLE(tensor_record, max_abs_at),
	NULLABLE(tensor_record, max_rel),
	NULLABLE(tensor_record, max_rel_at),
	NULLABLE(tensor_record, max_ulp),
	NULLABLE(tensor_record, max_ulp_at),
	NULLABLE(tensor_record, rtol),
	NULLABLE(tensor_record, atol),
	NESTED(tensor_record, compiled_vs_float64, float64_error),
	NESTED(tensor_record, eager_vs_float64, float64_error),
	NULLABLE(tensor_record, own_error),
	CHOICE(tensor_record, cause, cause, OPTIONAL),
	FIELD(tensor_record, input_tensors, OPTIONAL),
	FIELD(tensor_record, input_names, OPTIONAL),
	NESTED(tensor_record, damage, damage, OPTIONAL),
	NULLABLE(tensor_record, why, OPTIONAL),
	NULLABLE(tensor_record, id),
	PATH(tensor_record, path));

RECORD_TYPE(divergence,
	FLATTENED(divergence, place, place),
	NESTED(divergence, reads, place, OPTIONAL),
	NESTED(divergence, written_by, place, OPTIONAL),
	NULLABLE(divergence, tensor, OPTIONAL));
