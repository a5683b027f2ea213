#include "examine/trial_driver.h"

#include "process/remote.h"
#include "verdict/damage.h"

#include <math.h>

void trial_driver_begin(struct trial_driver *trial_driver, const struct trial_facts *facts)
{
	trial_init(&trial_driver->trial, facts);
}

void trial_driver_deinit(struct trial_driver *trial_driver)
{
	observation_deinit(&trial_driver->observation);
	tensor_deinit(&trial_driver->replayed);
	unexplained_deinit(&trial_driver->unexplained);
	free(trial_driver->why);
	json_decref(trial_driver->damage);
	*trial_driver = (struct trial_driver){ 0 };
}

json_t *trial_driver_request(const struct trial_driver *trial_driver)
{
	static const char *const lanes[] = {
		[LANE_EAGER] = "eager",	    [LANE_REDRAWN] = "redrawn", [LANE_FLOAT64] = "float64",
		[LANE_FLOAT32] = "float32", [LANE_NOISY] = "noisy",	[LANE_LOWERED] = "lowered",
	};
	static const char *const depths[] = {
		[DEPTH_SEEN] = "seen",
		[DEPTH_STORED] = "stored",
		[DEPTH_INPUTS] = "inputs",
	};
	struct replay replay;
	if (!trial_next(&trial_driver->trial, &replay))
		return NULL;
	return json_pack("{s:s, s:s, s:s, s:i}", "do", "replay", "lane", lanes[replay.lane],
			 "depth", depths[replay.depth], "sample", replay.sample);
}

// JSON has no NaN or infinity, and those are just what a reader wants to be told.
static json_t *value_to_json(double value)
{
	if (isnan(value))
		return json_string("nan");
	if (isinf(value))
		return json_string(value > 0 ? "inf" : "-inf");
	return json_real(value);
}

static void describe_damage(struct trial_driver *trial_driver, const struct tensor *right)
{
	const struct tensor *compiled = &trial_driver->observation.compiled;
	const struct unexplained *wrong = &trial_driver->unexplained;
	const struct unexplained_item *worst = unexplained_worst(wrong);
	if (!worst)
		return;
	struct tensor real = tensor_as_real(right);
	double eager;
	tensor_load(&real, worst->index, 1, &eager);
	auto_free char *where = damage_describe(compiled, wrong);
	auto_free char *stride = damage_describe_stride(compiled, right, wrong);
	json_decref(trial_driver->damage);
	trial_driver->damage =
		json_pack("{s:I, s:s, s:o, s:o, s:o, s:o, s:o}", "elements",
			  (json_int_t)wrong->count, "where", where, "stride", json_text(stride),
			  "worst_at", index_to_json(compiled, worst->index / wrong->parts),
			  "compiled", value_to_json(worst->compiled), "eager", value_to_json(eager),
			  "float64", value_to_json(worst->exact));
}

static struct error *start_unexplained(struct trial_driver *trial_driver, const struct tensor *eager,
				   const struct tensor *exact)
{
	const struct observation *observation = &trial_driver->observation;
	unexplained_deinit(&trial_driver->unexplained);
	return unexplained_init(&trial_driver->unexplained, &observation->compiled, eager, exact,
			    observation->options.seen, observation->eager.dtype);
}

void trial_driver_describe_misread(struct trial_driver *trial_driver)
{
	const struct tensor *written = &trial_driver->observation.written;
	error_destroy(start_unexplained(trial_driver, written, written));
	describe_damage(trial_driver, written);
}

static void take_eager(struct trial_driver *trial_driver, struct tensor *replayed, bool own,
		       struct replay_result *result)
{
	const struct observation *observation = &trial_driver->observation;
	if (trial_driver->trial.next.lane == LANE_REDRAWN)
		result->draws_changed =
			compare(replayed, &trial_driver->replayed, &observation->options).different;
	tensor_deinit(&trial_driver->replayed);
	trial_driver->replayed = *replayed;
	*replayed = (struct tensor){ 0 };

	struct comparison found =
		compare(&observation->compiled, &trial_driver->replayed, &observation->options);
	result->remaining = (size_t)found.different;
	if (own)
		trial_driver->own = (struct own_error){
			.any = !comparison_is_exact(&found),
			.only_zero_signs = !found.different && found.zero_sign_mismatches,
			.max_abs = found.abs.value,
			.max_ulp = found.nan_mismatches || found.inf_mismatches ? INFINITY
										: found.ulp.value,
		};
}

// Being finite where float64 is not, or the reverse, is as far from it as one can be.
static double error_against(const struct trial_driver *trial_driver, const struct tensor *side,
			    const struct tensor *exact)
{
	struct comparison found = compare(side, exact, &trial_driver->observation.options);
	return found.nan_mismatches || found.inf_mismatches ? INFINITY : comparison_rms(&found);
}

static struct error *measure(struct trial_driver *trial_driver, pid_t pid, const json_t *message,
			     struct replay_result *result)
{
	auto_tensor struct tensor tensor = { 0 };
	TRY(remote_tensor(pid, (uint64_t)field_integer(message, "tensor", 0), &tensor));
	if (!compare_possible(&trial_driver->observation.compiled, &tensor))
		return error_format("%s", field(message, "why") ? field_string(message, "why")
								: "its replay gave another shape");
	bool own = trial_driver->trial.stage == TRIAL_OWN;
	switch (trial_driver->trial.next.lane) {
	case LANE_EAGER:
	case LANE_REDRAWN:
		take_eager(trial_driver, &tensor, own, result);
		return NULL;
	case LANE_LOWERED:
		result->remaining =
			trial_driver->unexplained.count - unexplained_count_shared(&trial_driver->unexplained, &tensor);
		return NULL;
	case LANE_FLOAT64:
		TRY(start_unexplained(trial_driver, &trial_driver->replayed, &tensor));
		if (own) {
			trial_driver->own.compiled_rms =
				error_against(trial_driver, &trial_driver->observation.compiled, &tensor);
			trial_driver->own.eager_rms =
				error_against(trial_driver, &trial_driver->replayed, &tensor);
		}
		break;
	case LANE_FLOAT32:
	case LANE_NOISY:
		unexplained_allow_sample(&trial_driver->unexplained, &tensor);
		break;
	}
	result->remaining = trial_driver->unexplained.count;
	return NULL;
}

void trial_driver_take(struct trial_driver *trial_driver, pid_t pid, const json_t *message)
{
	struct replay_result result = { 0 };
	auto_error struct error *err = measure(trial_driver, pid, message, &result);
	result.failed = err != NULL;
	if (err && !trial_driver->why)
		trial_driver->why = xstrdup(err->message);
	bool own = trial_driver->trial.stage == TRIAL_OWN;
	trial_take(&trial_driver->trial, &result);
	if (own && trial_driver->trial.stage != TRIAL_OWN && result.remaining)
		describe_damage(trial_driver, &trial_driver->replayed);
}
