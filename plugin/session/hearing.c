#include "session/hearing.h"

#include "session/remote.h"
#include "verdict/damage.h"

#include <math.h>

void hearing_begin(struct hearing *hearing, const struct trial_facts *facts)
{
	trial_init(&hearing->trial, facts);
}

void hearing_deinit(struct hearing *hearing)
{
	sighting_deinit(&hearing->sighting);
	tensor_deinit(&hearing->replayed);
	residue_deinit(&hearing->residue);
	free(hearing->why);
	json_decref(hearing->damage);
	*hearing = (struct hearing){ 0 };
}

json_t *hearing_request(const struct hearing *hearing)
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
	if (!trial_next(&hearing->trial, &replay))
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

static void describe_damage(struct hearing *hearing, const struct tensor *right)
{
	const struct tensor *compiled = &hearing->sighting.compiled;
	const struct residue *wrong = &hearing->residue;
	const struct residue_item *worst = residue_worst(wrong);
	if (!worst)
		return;
	struct tensor real = tensor_as_real(right);
	double eager;
	tensor_load(&real, worst->index, 1, &eager);
	auto_free char *where = damage_describe(compiled, wrong);
	auto_free char *stride = damage_describe_stride(compiled, right, wrong);
	json_decref(hearing->damage);
	hearing->damage =
		json_pack("{s:I, s:s, s:o, s:o, s:o, s:o, s:o}", "elements",
			  (json_int_t)wrong->count, "where", where, "stride", json_text(stride),
			  "worst_at", index_to_json(compiled, worst->index / wrong->parts),
			  "compiled", value_to_json(worst->compiled), "eager", value_to_json(eager),
			  "float64", value_to_json(worst->exact));
}

static struct error *start_residue(struct hearing *hearing, const struct tensor *eager,
				   const struct tensor *exact)
{
	const struct sighting *sighting = &hearing->sighting;
	residue_deinit(&hearing->residue);
	return residue_init(&hearing->residue, &sighting->compiled, eager, exact,
			    sighting->options.seen, sighting->eager.dtype);
}

void hearing_describe_misread(struct hearing *hearing)
{
	const struct tensor *written = &hearing->sighting.written;
	error_destroy(start_residue(hearing, written, written));
	describe_damage(hearing, written);
}

static void take_eager(struct hearing *hearing, struct tensor *replayed, bool own,
		       struct replay_result *result)
{
	const struct sighting *sighting = &hearing->sighting;
	if (hearing->trial.next.lane == LANE_REDRAWN)
		result->draws_changed =
			compare(replayed, &hearing->replayed, &sighting->options).different;
	tensor_deinit(&hearing->replayed);
	hearing->replayed = *replayed;
	*replayed = (struct tensor){ 0 };

	struct comparison found =
		compare(&sighting->compiled, &hearing->replayed, &sighting->options);
	result->remaining = (size_t)found.different;
	if (own)
		hearing->own = (struct own_error){
			.any = !comparison_is_exact(&found),
			.only_zero_signs = !found.different && found.zero_sign_mismatches,
			.max_abs = found.abs.value,
			.max_ulp = found.nan_mismatches || found.inf_mismatches ? INFINITY
										: found.ulp.value,
		};
}

// Being finite where float64 is not, or the reverse, is as far from it as one can be.
static double error_against(const struct hearing *hearing, const struct tensor *side,
			    const struct tensor *exact)
{
	struct comparison found = compare(side, exact, &hearing->sighting.options);
	return found.nan_mismatches || found.inf_mismatches ? INFINITY : comparison_rms(&found);
}

static struct error *measure(struct hearing *hearing, pid_t pid, const json_t *message,
			     struct replay_result *result)
{
	auto_tensor struct tensor tensor = { 0 };
	TRY(remote_tensor(pid, (uint64_t)field_integer(message, "tensor", 0), &tensor));
	if (!compare_possible(&hearing->sighting.compiled, &tensor))
		return error_format("%s", field(message, "why") ? field_string(message, "why")
								: "its replay gave another shape");
	bool own = hearing->trial.stage == TRIAL_OWN;
	switch (hearing->trial.next.lane) {
	case LANE_EAGER:
	case LANE_REDRAWN:
		take_eager(hearing, &tensor, own, result);
		return NULL;
	case LANE_LOWERED:
		result->remaining =
			hearing->residue.count - residue_count_shared(&hearing->residue, &tensor);
		return NULL;
	case LANE_FLOAT64:
		TRY(start_residue(hearing, &hearing->replayed, &tensor));
		if (own) {
			hearing->own.compiled_rms =
				error_against(hearing, &hearing->sighting.compiled, &tensor);
			hearing->own.eager_rms =
				error_against(hearing, &hearing->replayed, &tensor);
		}
		break;
	case LANE_FLOAT32:
	case LANE_NOISY:
		residue_allow_sample(&hearing->residue, &tensor);
		break;
	}
	result->remaining = hearing->residue.count;
	return NULL;
}

void hearing_take(struct hearing *hearing, pid_t pid, const json_t *message)
{
	struct replay_result result = { 0 };
	auto_error struct error *err = measure(hearing, pid, message, &result);
	result.failed = err != NULL;
	if (err && !hearing->why)
		hearing->why = xstrdup(err->message);
	bool own = hearing->trial.stage == TRIAL_OWN;
	trial_take(&hearing->trial, &result);
	if (own && hearing->trial.stage != TRIAL_OWN && result.remaining)
		describe_damage(hearing, &hearing->replayed);
}
