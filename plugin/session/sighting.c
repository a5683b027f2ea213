#include "session/sighting.h"

#include "session/remote.h"

#include <math.h>

struct tolerance tolerance_for(const struct session_options *options, const struct dtype *dtype)
{
	// Indices and counts are right or wrong, whatever the user allows for floats.
	if (dtype->kind == DTYPE_INTEGER)
		return (struct tolerance){ 0 };
	return (struct tolerance){
		.rtol = options->rtol < 0 ? dtype->rtol : options->rtol,
		.atol = options->atol < 0 ? dtype->atol : options->atol,
	};
}

struct error *sighting_init(struct sighting *sighting, json_t *message, pid_t pid,
			    const struct session_options *options)
{
	*sighting = (struct sighting){ .message = json_incref(message) };
	const struct {
		const char *name;
		struct tensor *tensor;
	} parts[] = {
		{ "compiled", &sighting->compiled }, { "eager", &sighting->eager },
		{ "float64", &sighting->float64 },   { "seen", &sighting->seen },
		{ "written", &sighting->written },
	};
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		TRY(remote_tensor(pid, (uint64_t)field_integer(message, parts[i].name, 0),
				  parts[i].tensor));
	if (!sighting->compiled.dtype || !sighting->eager.dtype ||
	    (sighting->seen.dtype && !tensor_same_shape(&sighting->seen, &sighting->compiled)))
		return error_format("the agent showed an incomplete tensor");

	sighting->options = (struct compare_options){
		.tolerance = tolerance_for(options, sighting->eager.dtype),
		.seen = sighting->seen.dtype ? &sighting->seen : NULL,
	};
	sighting->comparable = compare_possible(&sighting->compiled, &sighting->eager);
	if (sighting->comparable)
		sighting->against_eager =
			compare(&sighting->compiled, &sighting->eager, &sighting->options);
	return NULL;
}

void sighting_deinit(struct sighting *sighting)
{
	json_decref(take(sighting->message));
	tensor_deinit(&sighting->compiled);
	tensor_deinit(&sighting->eager);
	tensor_deinit(&sighting->float64);
	tensor_deinit(&sighting->seen);
	tensor_deinit(&sighting->written);
}

double comparison_excess(const struct comparison *comparison)
{
	return comparison->nan_mismatches || comparison->inf_mismatches ? INFINITY
									: comparison->excess.value;
}

json_t *index_to_json(const struct tensor *tensor, int64_t index)
{
	if (index < 0)
		return json_null();
	int64_t indices[TENSOR_MAX_DIMS];
	tensor_unravel(tensor, index, indices);
	return json_integers(indices, (size_t)tensor->n_dims);
}

static json_t *against_float64(const struct sighting *sighting, const struct tensor *side)
{
	if (!sighting->comparable || !compare_possible(side, &sighting->float64))
		return json_null();
	struct comparison error = compare(side, &sighting->float64, &sighting->options);
	return json_pack("{s:o, s:o, s:I}", "max_abs", json_finite(error.abs.value), "rms",
			 json_finite(comparison_rms(&error)), "not_finite",
			 (json_int_t)error.nan_mismatches + error.inf_mismatches);
}

void sighting_describe(const struct sighting *sighting, json_t *entry)
{
	const struct tensor *compiled = &sighting->compiled;
	const struct comparison *found = &sighting->against_eager;
	json_object_set_new(entry, "dtype", json_string(sighting->eager.dtype->name));
	json_object_set_new(entry, "shape",
			    json_integers(compiled->sizes, (size_t)compiled->n_dims));
	const struct {
		const char *key;
		int64_t count;
	} counts[] = {
		{ "elements", tensor_count(compiled) },
		{ "seen", found->compared },
		{ "out_of_tolerance", found->out_of_tolerance },
		{ "nan_mismatches", found->nan_mismatches },
		{ "inf_mismatches", found->inf_mismatches },
		{ "zero_sign_mismatches", found->zero_sign_mismatches },
	};
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		json_object_set_new(entry, counts[i].key, json_integer(counts[i].count));
	json_object_set_new(entry, "first_out_of_tolerance",
			    found->out_of_tolerance ? json_integer(found->first_out) : json_null());

	const struct {
		const char *key;
		const char *key_at;
		struct extreme extreme;
	} extremes[] = {
		{ "max_abs", "max_abs_at", found->abs },
		{ "max_rel", "max_rel_at", found->rel },
		{ "max_ulp", "max_ulp_at", found->ulp },
	};
	for (size_t i = 0; i < ARRAY_SIZE(extremes); i++) {
		struct extreme extreme = extremes[i].extreme;
		json_object_set_new(entry, extremes[i].key,
				    json_finite(sighting->comparable ? extreme.value : NAN));
		json_object_set_new(
			entry, extremes[i].key_at,
			index_to_json(compiled, extreme.value > 0 ? extreme.index : -1));
	}
	json_object_set_new(entry, "rtol", json_finite(sighting->options.tolerance.rtol));
	json_object_set_new(entry, "atol", json_finite(sighting->options.tolerance.atol));
	json_object_set_new(entry, "compiled_vs_float64", against_float64(sighting, compiled));
	json_object_set_new(entry, "eager_vs_float64", against_float64(sighting, &sighting->eager));
}

int64_t sighting_store(const struct sighting *sighting, json_t *entry, struct capture *capture,
		       enum importance importance)
{
	const struct named_tensor tensors[] = {
		{ "compiled", &sighting->compiled },
		{ "eager", &sighting->eager },
		{ "float64", &sighting->float64 },
		{ "seen", &sighting->seen },
	};
	return capture_add_tensor(capture, entry, tensors, ARRAY_SIZE(tensors), importance);
}
