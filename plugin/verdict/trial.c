#include "verdict/trial.h"

// Suspects are borne out by a buffer if, with their errors, a replay comes this much nearer to it.
#define NEARER 0.9

static void begin_stage(struct trial *trial, enum trial_stage stage)
{
	static const struct replay firsts[] = {
		[TRIAL_OWN] = { PRECISION_EAGER, DEPTH_SEEN, 0 },
		[TRIAL_FROM_STORED] = { PRECISION_EAGER, DEPTH_STORED, 0 },
		[TRIAL_FROM_INPUTS] = { PRECISION_EAGER, DEPTH_INPUTS, 0 },
		[TRIAL_STEPS] = { PRECISION_STEPS, DEPTH_SEEN, 0 },
		[TRIAL_RESIDUAL] = { PRECISION_RESIDUAL, DEPTH_SEEN, 0 },
		[TRIAL_LOWERED] = { PRECISION_LOWERED, DEPTH_SEEN, 0 },
		[TRIAL_ALTERNATIVES] = { PRECISION_ALTERNATIVE, DEPTH_SEEN, 0 },
		[TRIAL_CONFIRM_TAPS] = { PRECISION_EAGER, DEPTH_STORED, 0 },
		[TRIAL_WITH_SUSPECTS] = { PRECISION_FLOAT64, DEPTH_SUSPECTS, 0 },
		[TRIAL_CONFIRM_REWRITES] = { PRECISION_EAGER, DEPTH_INPUTS, 0 },
		[TRIAL_OVER] = { PRECISION_EAGER, DEPTH_SEEN, 0 },
	};
	if (stage == TRIAL_CONFIRM_TAPS && (!trial->facts.confirms_taps || trial->taps_confirmed))
		stage = TRIAL_CONFIRM_REWRITES;
	if (stage == TRIAL_CONFIRM_REWRITES && !trial->facts.confirms_rewrites &&
	    !(trial->facts.is_output && trial->taps_confirmed))
		stage = TRIAL_OVER;
	trial->stage = stage;
	trial->next = firsts[stage];
}

void trial_init(struct trial *trial, const struct trial_facts *facts)
{
	*trial = (struct trial){ .facts = *facts, .outcome = TRIAL_CLEARED };
	begin_stage(trial, facts->equals_eager ? TRIAL_OVER : TRIAL_OWN);
}

void trial_give_up(struct trial *trial)
{
	trial->outcome = TRIAL_UNDECIDED;
	begin_stage(trial, TRIAL_OVER);
}

bool trial_next(const struct trial *trial, struct replay *ret)
{
	*ret = trial->next;
	return trial->stage != TRIAL_OVER;
}

static void find_wrong(struct trial *trial)
{
	trial->outcome = TRIAL_WRONG;
	trial->taps_confirmed = trial->facts.confirms_taps;
	begin_stage(trial, TRIAL_LOWERED);
}

static void find_slightly_wrong(struct trial *trial, enum proof proof)
{
	trial->outcome = TRIAL_WRONG;
	trial->proof = proof;
	trial->untested = false;
	trial->lowered_ran = true;
	trial->lowered_shares = proof == PROOF_FLOAT64;
	begin_stage(trial, TRIAL_CONFIRM_TAPS);
}

// The error model allows it. That is enough, unless it is much less accurate than eager.
static void allow(struct trial *trial)
{
	bool doubted = trial->inaccurate && !trial->facts.is_output;
	trial->untested = doubted && trial->facts.step_untried;
	if (doubted && trial->facts.steps_wait)
		begin_stage(trial, TRIAL_STEPS);
	else if (doubted && trial->facts.of_step)
		find_slightly_wrong(trial, trial->facts.of_step);
	else if (doubted && trial->facts.has_residual)
		begin_stage(trial, TRIAL_RESIDUAL);
	else
		begin_stage(trial, TRIAL_CONFIRM_TAPS);
}

static void end_own_stage(struct trial *trial, bool explained)
{
	if (trial->surveys) {
		begin_stage(trial, TRIAL_OVER);
	} else if (explained) {
		allow(trial);
	} else if (trial->facts.is_step) {
		find_slightly_wrong(trial, PROOF_STEP);
	} else if (trial->facts.random) {
		trial->outcome = TRIAL_OTHER_DRAWS;
		begin_stage(trial, TRIAL_OVER);
	} else if (trial->facts.from_buffers && !trial->facts.is_output) {
		find_wrong(trial);
	} else {
		begin_stage(trial, TRIAL_FROM_STORED);
	}
}

static void end_stage(struct trial *trial, bool explained)
{
	switch (trial->stage) {
	case TRIAL_OWN:
		end_own_stage(trial, explained);
		break;
	case TRIAL_FROM_STORED:
		if (explained && (trial->facts.confirms_taps || trial->facts.is_output))
			begin_stage(trial, TRIAL_CONFIRM_REWRITES);
		else if (explained)
			allow(trial);
		else if (trial->facts.other_run)
			begin_stage(trial, TRIAL_FROM_INPUTS);
		else
			find_wrong(trial);
		break;
	case TRIAL_FROM_INPUTS:
		if (explained)
			begin_stage(trial, TRIAL_OVER);
		else
			find_wrong(trial);
		break;
	case TRIAL_STEPS:
		trial->facts.steps_wait = false;
		allow(trial);
		break;
	case TRIAL_RESIDUAL:
		if (explained)
			begin_stage(trial, TRIAL_CONFIRM_TAPS);
		else
			find_slightly_wrong(trial,
					    trial->facts.is_step ? PROOF_EXACT_SUM : PROOF_FLOAT64);
		break;
	case TRIAL_LOWERED:
		// They all go wrong before a kernel is generated.
		begin_stage(trial, trial->facts.alternatives.count &&
						   (trial->lowered_shares || !trial->lowered_ran)
					   ? TRIAL_ALTERNATIVES
					   : TRIAL_CONFIRM_TAPS);
		break;
	case TRIAL_ALTERNATIVES:
		trial->alternative =
			explained ? &trial->facts.alternatives.items[trial->next.sample] : NULL;
		begin_stage(trial, TRIAL_CONFIRM_TAPS);
		break;
	case TRIAL_CONFIRM_TAPS:
		trial->taps_confirmed = !explained;
		// Eager rounds each narrow result, so a slight fault need not make it the better.
		begin_stage(trial,
			    explained && (trial->inaccurate || trial->facts.half) && trial->rms > 0
				    ? TRIAL_WITH_SUSPECTS
				    : TRIAL_CONFIRM_REWRITES);
		break;
	case TRIAL_WITH_SUSPECTS:
		trial->taps_confirmed = !explained;
		begin_stage(trial, TRIAL_CONFIRM_REWRITES);
		break;
	case TRIAL_CONFIRM_REWRITES:
		trial->rewrites_confirmed = !explained;
		begin_stage(trial, TRIAL_OVER);
		break;
	case TRIAL_OVER:
		break;
	}
}

bool trial_weighs_accuracy(const struct trial *trial)
{
	return trial->stage == TRIAL_OWN || trial->stage == TRIAL_CONFIRM_TAPS;
}

static bool decides_outcome(enum trial_stage stage)
{
	return stage == TRIAL_OWN || stage == TRIAL_FROM_STORED || stage == TRIAL_FROM_INPUTS;
}

// Moves to the stage's next replay. False if there is none left to try.
static bool advance(struct trial *trial)
{
	struct replay *next = &trial->next;
	bool own = decides_outcome(trial->stage);
	switch (next->precision) {
	case PRECISION_EAGER:
		next->precision = trial->stage == TRIAL_OWN && trial->facts.random
					  ? PRECISION_REDRAWN
					  : PRECISION_FLOAT64;
		return true;
	case PRECISION_REDRAWN:
		next->precision = PRECISION_FLOAT64;
		return true;
	case PRECISION_FLOAT64:
		next->precision = trial->facts.half ? PRECISION_FLOAT32 : PRECISION_NOISY;
		return true;
	case PRECISION_FLOAT32:
		next->precision = PRECISION_NOISY;
		return true;
	case PRECISION_NOISY:
		return ++next->sample < (own ? TRIAL_SAMPLES : TRIAL_CONFIRMING_SAMPLES);
	case PRECISION_RESIDUAL:
		if (!trial->facts.is_step)
			return ++next->sample < TRIAL_RESIDUALS;
		next->precision = PRECISION_EMPTIED;
		return true;
	case PRECISION_ALTERNATIVE:
		return (size_t)++next->sample < trial->facts.alternatives.count;
	case PRECISION_LOWERED:
	case PRECISION_EMPTIED:
	case PRECISION_STEPS:
	case PRECISION_GRAPH:
		break;
	}
	return false;
}

// Nothing hangs on a survey, so it ends with the first sample that explains no element.
static bool survey_is_done(const struct trial *trial, const struct replay_result *result)
{
	if (trial->proof)
		return trial->next.precision == PRECISION_FLOAT64;
	return trial->next.precision == PRECISION_NOISY && result->remaining == trial->unexplained;
}

void trial_take(struct trial *trial, const struct replay_result *result)
{
	if (trial->surveys && (result->failed || survey_is_done(trial, result))) {
		begin_stage(trial, TRIAL_OVER);
	} else if (trial->stage == TRIAL_STEPS) {
		trial->facts.step_untried |= result->failed;
		end_stage(trial, true);
	} else if (trial->stage == TRIAL_LOWERED) {
		trial->lowered_ran = !result->failed;
		trial->lowered_shares =
			!result->failed && result->remaining * 2 < trial->unexplained;
		end_stage(trial, false);
	} else if (trial->stage == TRIAL_ALTERNATIVES) {
		bool explained = !result->failed && !result->remaining;
		if (explained || !advance(trial))
			end_stage(trial, explained);
	} else if (trial->stage == TRIAL_WITH_SUSPECTS) {
		end_stage(trial, result->failed || !(result->rms < NEARER * trial->rms));
	} else if (result->failed && trial->stage == TRIAL_RESIDUAL) {
		// Where there is no experiment, the error model has the last word.
		trial->untested |= result->broken;
		end_stage(trial, true);
	} else if (result->failed) {
		// Nobody is accused, and nothing is confirmed, on a check that was not finished.
		trial->unfinished = true;
		trial->untested = trial->facts.is_step && result->broken;
		if (decides_outcome(trial->stage))
			trial->outcome = TRIAL_UNDECIDED;
		begin_stage(trial, TRIAL_OVER);
	} else {
		if (trial_weighs_accuracy(trial) && (trial->next.precision == PRECISION_EAGER ||
						     trial->next.precision == PRECISION_FLOAT64)) {
			trial->inaccurate = result->inaccurate;
			trial->rms = result->rms;
		}
		trial->redrawn |= result->draws_changed;
		trial->unexplained = result->remaining;
		if (!result->remaining || !advance(trial))
			end_stage(trial, !result->remaining);
	}
}

bool trial_add_slab(struct trial *whole, struct trial *trial)
{
	if (!trial->surveys) {
		struct trial earlier = *whole;
		*whole = *trial;
		whole->unfinished |= earlier.unfinished;
		whole->untested |= earlier.untested && whole->outcome != TRIAL_WRONG;
		whole->redrawn |= earlier.redrawn;
		whole->taps_confirmed |= earlier.taps_confirmed;
		whole->rewrites_confirmed |= earlier.rewrites_confirmed;
	}
	bool surveys = whole->outcome == TRIAL_WRONG && !whole->facts.is_step;
	if (whole->facts.equals_eager || (whole->outcome != TRIAL_CLEARED && !surveys))
		return false;
	struct trial_facts facts = whole->facts;
	// An output that has confirmed taps goes on to confirm rewrites.
	facts.confirms_rewrites |= facts.is_output && whole->taps_confirmed;
	facts.confirms_rewrites &= !whole->rewrites_confirmed;
	facts.confirms_taps &= !whole->taps_confirmed;
	facts.random &= !surveys;
	trial_init(trial, &facts);
	trial->surveys = surveys;
	trial->proof = whole->proof;
	return true;
}

bool trial_demands_overflow(const struct trial *trial)
{
	bool confirming =
		trial->stage == TRIAL_CONFIRM_TAPS || trial->stage == TRIAL_CONFIRM_REWRITES;
	return !trial->facts.half && (trial->facts.rewritten || confirming);
}

// How far two runs are apart is not the last op's own error.
bool trial_measured_own_error(const struct trial *trial, bool repeats)
{
	return trial->outcome != TRIAL_OTHER_DRAWS && trial->outcome != TRIAL_UNDECIDED &&
	       !(trial->facts.other_run && repeats);
}
