#include "examine/observation.h"

#include "process/remote.h"

#include <math.h>

static struct tensor_message with_defaults(struct tensor_message facts)
{
	static const struct value_origin of_output = { .value = "",
						       .launch = NOBODY,
						       .stored = true,
						       .in_memory = true,
						       .trusted = true,
						       .reader = NOBODY };
	static const struct result_facts no_result = { .writer = NOBODY, .overwriter = NOBODY };
	static const struct region no_region = { .random_op = NOBODY };
	facts.origin = facts.origin ? facts.origin : &of_output;
	facts.result = facts.result ? facts.result : &no_result;
	facts.region = facts.region ? facts.region : &no_region;
	return facts;
}

static bool is_first_slab(const struct slab *slab, const struct tensor *tensor)
{
	return slab->dim >= 0 && slab->dim < tensor->n_dims && !slab->start && slab->length > 0 &&
	       slab->length <= tensor->sizes[slab->dim];
}

struct error *observation_init(struct observation *observation, const struct message *message,
			       pid_t pid, struct tolerance given)
{
	const struct tensor_message *facts = &message->tensor;
	*observation =
		(struct observation){ with_defaults(*facts), .arena = arena_hold(message->arena) };
	TRY(remote_view(pid, facts->compiled, &observation->compiled));
	TRY(remote_view(pid, facts->eager, &observation->eager));
	TRY(remote_view(pid, facts->float64, &observation->float64));
	TRY(remote_view(pid, facts->seen, &observation->seen));
	TRY(remote_view(pid, facts->written, &observation->written));
	if (!observation->compiled.dtype || (!observation->eager.dtype && !facts->step) ||
	    (facts->kind == TENSOR_OUTPUT && !facts->output) ||
	    (observation->seen.dtype &&
	     !tensor_same_shape(&observation->seen, &observation->compiled)) ||
	    (facts->slab && !is_first_slab(facts->slab, &observation->compiled)))
		return error_format("the agent showed an incomplete tensor");

	observation->options = (struct compare_options){
		.tolerance = tolerance_for(given, facts->step ? observation->compiled.dtype
							      : observation->eager.dtype),
		.seen = observation->seen.dtype ? &observation->seen : NULL,
	};
	observation->comparable = compare_possible(&observation->compiled, &observation->eager);
	if (observation->comparable)
		observation->against_eager =
			compare(&observation->compiled, &observation->eager, &observation->options);
	return observation->against_eager.unread ? error_format("cannot read the script's memory")
						 : NULL;
}

void observation_deinit(struct observation *observation)
{
	arena_release(take(observation->arena));
	tensor_deinit(&observation->compiled);
	tensor_deinit(&observation->eager);
	tensor_deinit(&observation->float64);
	tensor_deinit(&observation->seen);
	tensor_deinit(&observation->written);
}

struct numbers indices_of(const struct tensor *tensor, int64_t index, struct arena *arena)
{
	if (index < 0)
		return (struct numbers){ 0 };
	size_t count = (size_t)tensor->n_dims;
	struct numbers indices = { arena_alloc(arena, count, sizeof(int64_t)), count };
	tensor_unravel(tensor, index, indices.items);
	return indices;
}

static const struct float64_error *against_float64(const struct observation *observation,
						   const struct tensor *side, struct arena *arena)
{
	if (!observation->comparable || !compare_possible(side, &observation->float64))
		return NULL;
	struct comparison found = compare(side, &observation->float64, &observation->options);
	struct float64_error error = { found.abs.value, comparison_rms(&found),
				       found.nan_mismatches + found.inf_mismatches };
	return arena_new(arena, error);
}

static void describe_float64(const struct observation *observation, struct tensor_record *record,
			     struct arena *arena)
{
	record->compiled_vs_float64 = against_float64(observation, &observation->compiled, arena);
	record->eager_vs_float64 = against_float64(observation, &observation->eager, arena);
}

static void describe_extreme(const struct observation *observation, struct extreme extreme,
			     struct arena *arena, double *value_ret, struct numbers *at_ret)
{
	*value_ret = observation->comparable ? extreme.value : NAN;
	*at_ret = indices_of(&observation->compiled, extreme.value > 0 ? extreme.index : -1, arena);
}

void observation_describe(const struct observation *observation, struct tensor_record *record,
			  struct arena *arena)
{
	const struct tensor *compiled = &observation->compiled;
	const struct comparison *found = &observation->against_eager;
	size_t n_dims = (size_t)compiled->n_dims;
	record->dtype = observation->eager.dtype->name;
	record->shape =
		(struct numbers){ arena_copy(arena, compiled->sizes, n_dims, sizeof(int64_t)),
				  n_dims };
	record->elements = tensor_count(compiled);
	record->seen = found->compared;
	record->out_of_tolerance = found->out_of_tolerance;
	record->nan_mismatches = found->nan_mismatches;
	record->inf_mismatches = found->inf_mismatches;
	record->zero_sign_mismatches = found->zero_sign_mismatches;
	record->first_out_of_tolerance = found->out_of_tolerance ? found->first_out : -1;
	describe_extreme(observation, found->abs, arena, &record->max_abs, &record->max_abs_at);
	describe_extreme(observation, found->rel, arena, &record->max_rel, &record->max_rel_at);
	describe_extreme(observation, found->ulp, arena, &record->max_ulp, &record->max_ulp_at);
	record->rtol = observation->options.tolerance.rtol;
	record->atol = observation->options.tolerance.atol;
	describe_float64(observation, record, arena);
}

void observation_add_float64(struct observation *observation, pid_t pid, uint64_t address,
			     struct tensor_record *record, struct arena *arena)
{
	error_destroy(remote_view(pid, address, &observation->float64));
	describe_float64(observation, record, arena);
}

void observation_store(const struct observation *observation, struct tensor_record *record,
		       struct capture *capture, enum importance importance)
{
	const struct named_tensor tensors[] = {
		{ "compiled", &observation->compiled },
		{ "eager", &observation->eager },
		{ "float64", &observation->float64 },
		{ "seen", &observation->seen },
	};
	capture_add_tensor(capture, record, tensors, ARRAY_SIZE(tensors), importance);
}
