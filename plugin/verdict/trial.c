#include "verdict/trial.h"

static void begin_stage(struct trial *trial, enum trial_stage stage)
{
	static const enum depth depths[] = {
		[TRIAL_FROM_STORED] = DEPTH_STORED,  [TRIAL_FROM_INPUTS] = DEPTH_INPUTS,
		[TRIAL_CONFIRM_TAPS] = DEPTH_STORED, [TRIAL_CONFIRM_REWRITES] = DEPTH_INPUTS,
		[TRIAL_OVER] = DEPTH_SEEN,
	};
	if (stage == TRIAL_CONFIRM_TAPS && (!trial->facts.confirms_taps || trial->taps_confirmed))
		stage = TRIAL_CONFIRM_REWRITES;
	if (stage == TRIAL_CONFIRM_REWRITES && !trial->facts.confirms_rewrites &&
	    !(trial->facts.is_output && trial->taps_confirmed))
		stage = TRIAL_OVER;
	trial->stage = stage;
	trial->next = (struct replay){ .precision = stage == TRIAL_LOWERED ? PRECISION_LOWERED
									   : PRECISION_EAGER,
				       .depth = depths[stage] };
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

static void end_own_stage(struct trial *trial, bool explained)
{
	if (explained) {
		begin_stage(trial, TRIAL_CONFIRM_TAPS);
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
		if (explained)
			begin_stage(trial, TRIAL_CONFIRM_REWRITES);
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
	case TRIAL_LOWERED:
		begin_stage(trial, TRIAL_CONFIRM_TAPS);
		break;
	case TRIAL_CONFIRM_TAPS:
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
	case PRECISION_LOWERED:
		break;
	}
	return false;
}

void trial_take(struct trial *trial, const struct replay_result *result)
{
	if (trial->stage == TRIAL_LOWERED) {
		trial->lowered_ran = !result->failed;
		trial->lowered_shares =
			!result->failed && result->remaining * 2 < trial->unexplained;
		end_stage(trial, false);
	} else if (result->failed) {
		// Nobody is accused, and nothing is confirmed, on a check that was not finished.
		trial->unfinished = true;
		if (decides_outcome(trial->stage))
			trial->outcome = TRIAL_UNDECIDED;
		begin_stage(trial, TRIAL_OVER);
	} else {
		trial->redrawn |= result->draws_changed;
		trial->unexplained = result->remaining;
		if (!result->remaining || !advance(trial))
			end_stage(trial, !result->remaining);
	}
}

// How far two runs are apart is not the last op's own error.
bool trial_measured_own_error(const struct trial *trial, bool repeats)
{
	return trial->outcome != TRIAL_OTHER_DRAWS && trial->outcome != TRIAL_UNDECIDED &&
	       !(trial->facts.other_run && repeats);
}
