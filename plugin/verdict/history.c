#include "verdict/history.h"

#include <math.h>
#include <sys/param.h>

enum {
	// After this many later calls have shown nothing new, such calls are no longer listed.
	LISTED_REPEATS = 2,
	// A difference of rounding that has grown by this factor is accounted for again.
	GROWTH = 16,
};

static void history_deinit(struct history *phase)
{
	map_deinit(&phase->signatures);
	map_deinit(&phase->outputs);
	map_deinit(&phase->reported);
	free(phase->deviations.items);
}

void histories_deinit(struct histories *graph)
{
	history_deinit(&graph->forward);
	history_deinit(&graph->backward);
}

enum treatment history_treat_call(const struct histories *graph, struct history *phase,
				  const char *signature)
{
	if (map_add(&phase->signatures, signature))
		return TREATMENT_EXAMINE;
	if (phase->faulty || graph->forward.faulty)
		return graph->forward.breached || phase->breached ? TREATMENT_SKIP
								  : TREATMENT_WATCH;
	return graph->random ? TREATMENT_REEXAMINE : TREATMENT_CHECK;
}

bool history_lists_repeat(const struct histories *graph, const struct history *phase)
{
	return !graph->random && phase->repeats < LISTED_REPEATS;
}

// Gradients that follow a faulty forward differ for that reason.
bool history_allows_rounding(const struct histories *graph, const struct history *phase)
{
	return phase == &graph->forward || !graph->forward.faulty;
}

bool history_take_diagnosis(struct histories *graph, struct history *phase,
			    const struct diagnosis *diagnosis)
{
	bool amplified = diagnosis->fault == FAULT_AMPLIFIED;
	phase->faulty |= diagnosis_shows_fault(diagnosis);
	phase->amplifies |= amplified;
	graph->random |= diagnosis->verdict == VERDICT_RNG;
	// One account of a graph's rounding is enough, whichever op amplifies it this time.
	auto_free char *key = xasprintf("%s %lld", verdict_name(diagnosis->verdict),
					amplified ? 0 : (long long)diagnosis->culprit);
	return map_add(
		diagnosis->fault == FAULT_DRAWS ? &graph->forward.reported : &phase->reported, key);
}

bool history_take_concern(struct history *phase, enum concern concern, double share)
{
	if (concern <= phase->concern && !(share > GROWTH * phase->share))
		return false;
	phase->concern = MAX(phase->concern, concern);
	phase->share = fmax(phase->share, share);
	return true;
}

bool history_take_out_of_bounds(struct history *phase, const char *kernel)
{
	return map_add(&phase->reported, kernel);
}

bool history_take_configuration(struct history *phase, const char *kernel)
{
	auto_free char *key = xasprintf("configuration %s", kernel);
	return map_add(&phase->reported, key);
}

// A script that goes on may meet it at each call.
bool history_take_exception(struct history *phase)
{
	return map_add(&phase->reported, "exception");
}

bool history_take_breach(struct history *phase, const char *op)
{
	phase->faulty = phase->breached = true;
	return map_add(&phase->reported, op);
}

static struct output_history *history_of(struct history *phase, struct output_name output)
{
	auto_free char *key =
		xasprintf("%lld %lld", (long long)output.role, (long long)output.position);
	return map_add(&phase->outputs, key)
		       ? list_add(phase->deviations)
		       : &phase->deviations.items[map_get(&phase->outputs, key)];
}

void history_take_output(struct history *phase, struct output_name output,
			 struct evidence *evidence, const struct deviation *deviation)
{
	evidence->plainly_right = deviation_is_plain(deviation);
	struct output_history *history = history_of(phase, output);
	if (isfinite(deviation->scaled))
		history->examined = fmax(history->examined, deviation->scaled);
	if (evidence->standing == STANDING_CLEARED && !evidence->drew_otherwise)
		deviation_remember(&history->worst, deviation);
}

enum later_step history_judge_output(struct history *phase, struct output_name output,
				     const struct tensor *compiled, const struct tensor *eager,
				     const struct tensor *float64,
				     const struct compare_options *how, unsigned *holds_ret)
{
	if (compiled->dtype != eager->dtype)
		return LATER_NEEDS_EXAMINING;
	struct deviation now = deviation_measure(compiled, eager, how);
	*holds_ret = now.holds;
	struct output_history *history = history_of(phase, output);
	if (!float64)
		return deviation_judge_later(&now, &history->worst, phase->amplifies);
	// No op need be at fault for that, but the finding would no longer describe the run.
	bool has_grown = now.excess > 1 && now.scaled > GROWTH * history->examined;
	if (has_grown || !deviation_is_eagers_too(compiled, eager, float64, how->seen))
		return LATER_NEEDS_EXAMINING;
	deviation_remember(&history->worst, &now);
	return LATER_AGREES;
}
