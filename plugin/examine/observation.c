#include "examine/observation.h"

#include "process/remote.h"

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

struct error *observation_init(struct observation *observation, json_t *message, pid_t pid,
			    const struct session_options *options)
{
	*observation = (struct observation){ .message = json_incref(message) };
	const struct {
		const char *name;
		struct tensor *tensor;
	} parts[] = {
		{ "compiled", &observation->compiled }, { "eager", &observation->eager },
		{ "float64", &observation->float64 },   { "seen", &observation->seen },
		{ "written", &observation->written },
	};
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		TRY(remote_tensor(pid, (uint64_t)field_integer(message, parts[i].name, 0),
				  parts[i].tensor));
	if (!observation->compiled.dtype || !observation->eager.dtype ||
	    (observation->seen.dtype && !tensor_same_shape(&observation->seen, &observation->compiled)))
		return error_format("the agent showed an incomplete tensor");

	observation->options = (struct compare_options){
		.tolerance = tolerance_for(options, observation->eager.dtype),
		.seen = observation->seen.dtype ? &observation->seen : NULL,
	};
	observation->comparable = compare_possible(&observation->compiled, &observation->eager);
	if (observation->comparable)
		observation->against_eager =
			compare(&observation->compiled, &observation->eager, &observation->options);
	return NULL;
}

void observation_deinit(struct observation *observation)
{
	json_decref(take(observation->message));
	tensor_deinit(&observation->compiled);
	tensor_deinit(&observation->eager);
	tensor_deinit(&observation->float64);
	tensor_deinit(&observation->seen);
	tensor_deinit(&observation->written);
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

static json_t *against_float64(const struct observation *observation, const struct tensor *side)
{
	if (!observation->comparable || !compare_possible(side, &observation->float64))
		return json_null();
	struct comparison error = compare(side, &observation->float64, &observation->options);
	return json_pack("{s:o, s:o, s:I}", "max_abs", json_finite(error.abs.value), "rms",
			 json_finite(comparison_rms(&error)), "not_finite",
			 (json_int_t)error.nan_mismatches + error.inf_mismatches);
}

void observation_describe(const struct observation *observation, json_t *entry)
{
	const struct tensor *compiled = &observation->compiled;
	const struct comparison *found = &observation->against_eager;
	json_object_set_new(entry, "dtype", json_string(observation->eager.dtype->name));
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
				    json_finite(observation->comparable ? extreme.value : NAN));
		json_object_set_new(
			entry, extremes[i].key_at,
			index_to_json(compiled, extreme.value > 0 ? extreme.index : -1));
	}
	json_object_set_new(entry, "rtol", json_finite(observation->options.tolerance.rtol));
	json_object_set_new(entry, "atol", json_finite(observation->options.tolerance.atol));
	json_object_set_new(entry, "compiled_vs_float64", against_float64(observation, compiled));
	json_object_set_new(entry, "eager_vs_float64", against_float64(observation, &observation->eager));
}

int64_t observation_store(const struct observation *observation, json_t *entry, struct capture *capture,
		       enum importance importance)
{
	const struct named_tensor tensors[] = {
		{ "compiled", &observation->compiled },
		{ "eager", &observation->eager },
		{ "float64", &observation->float64 },
		{ "seen", &observation->seen },
	};
	return capture_add_tensor(capture, entry, tensors, ARRAY_SIZE(tensors), importance);
}
