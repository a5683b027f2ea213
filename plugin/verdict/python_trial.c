#include "verdict/python_trial.h"

#include "verdict/deviation.h"

#include <float.h>
#include <math.h>

enum {
	// Where a call depends on chance, each side runs this often more. An item with two even
	// outcomes then passes for steady once in 2^(2 * ROUNDS) calls.
	ROUNDS = 6,
};

// A share of an item's size that no rounding is taken to reach.
static const double gross = 2e-2;

enum gap gap_between_tensors(const struct tensor *one, const struct tensor *other)
{
	if (one->dtype != other->dtype || !tensor_same_shape(one, other))
		return GAP_GROSS;
	struct deviation found = deviation_measure(one, other, &(struct compare_options){ 0 });
	if (found.scaled == 0)
		return GAP_NONE;
	if (deviation_is_plain(&found))
		return GAP_ROUNDING;
	if (found.scaled <= (found.narrow ? 4 : 1024))
		return GAP_SMALL;
	int bits = tensor_as_real(one).dtype->fraction_bits;
	return ldexp(found.scaled, -bits) <= gross ? GAP_LARGE : GAP_GROSS;
}

enum gap gap_between_floats(double one, double other)
{
	if (one == other || (isnan(one) && isnan(other)))
		return GAP_NONE;
	double share = fabs(one - other) / fmax(fabs(one), fabs(other));
	if (share <= 1024 * FLT_EPSILON)
		return share <= 64 * FLT_EPSILON ? GAP_ROUNDING : GAP_SMALL;
	return share <= gross ? GAP_LARGE : GAP_GROSS;
}

static bool any_beyond(const struct python_trial *trial, enum python_run run, enum gap limit)
{
	foreach (item, trial->items)
		if (item->gaps[run] > limit &&
		    !(item->role == ITEM_STRIDES && item->gaps[RUN_CAPTURED]))
			return true;
	return false;
}

static bool any_stands(const struct python_trial *trial, enum item_standing standing)
{
	foreach (item, trial->items)
		if (python_trial_standing(trial, item) == standing)
			return true;
	return false;
}

void python_trial_begin(struct python_trial *trial)
{
	trial->run = trial->has_real ? RUN_REAL : RUN_UNCOMPILED;
}

static enum python_run after_captured(struct python_trial *trial)
{
	if (trial->breached)
		return RUN_NONE;
	if (any_beyond(trial, RUN_CAPTURED, GAP_ROUNDING))
		return RUN_TRACED;
	trial->of_backend = !trial->covered && any_beyond(trial, RUN_REAL, GAP_SMALL);
	return trial->of_backend || any_stands(trial, ITEM_DERIVATIVE_LOST) ? RUN_TRACED : RUN_NONE;
}

static enum python_run after_all_varied(const struct python_trial *trial)
{
	return trial->misassigned && any_stands(trial, ITEM_SUSPECT) ? RUN_IMPOSED : RUN_NONE;
}

// The subject runs between two uncompiled runs, so a clock that reads alike in those did in it too.
static enum python_run next_run(struct python_trial *trial)
{
	switch (trial->run) {
	case RUN_REAL:
		return RUN_UNCOMPILED;
	case RUN_UNCOMPILED:
		return trial->has_real && !any_beyond(trial, RUN_REAL, GAP_ROUNDING) ? RUN_NONE
										     : RUN_CAPTURED;
	case RUN_CAPTURED:
		return after_captured(trial);
	case RUN_TRACED:
		return trial->of_backend || any_beyond(trial, RUN_CAPTURED, GAP_ROUNDING)
			       ? RUN_SUBJECT
			       : RUN_NONE;
	case RUN_SUBJECT:
	case RUN_SUBJECT_AGAIN:
		return RUN_AGAIN;
	case RUN_AGAIN:
		if (trial->chance == CHANCE_NONE || trial->rounds == ROUNDS)
			return RUN_AS_COMPILING;
		trial->rounds++;
		return RUN_SUBJECT_AGAIN;
	case RUN_AS_COMPILING:
		if (trial->reuses && !trial->of_backend && any_stands(trial, ITEM_SUSPECT))
			return RUN_AFRESH;
		return after_all_varied(trial);
	case RUN_AFRESH:
		return after_all_varied(trial);
	case RUN_IMPOSED:
	case RUN_NONE:
		break;
	}
	return RUN_NONE;
}

void python_trial_advance(struct python_trial *trial)
{
	trial->run = next_run(trial);
}

// The captured graphs agree with Python, and the subject, if there is one, does too.
static enum item_standing judge_real(const struct python_trial *trial, const struct item_gaps *item)
{
	enum gap real = item->gaps[RUN_REAL];
	// What raises in every fork, and not in the script, may be failing for being in a fork.
	if (item->role == ITEM_EXCEPTION && item->real_lacks && real != GAP_NONE)
		return ITEM_UNREPRODUCED;
	// The script may have asked for some gradients only.
	if (trial->covered || trial->has_pieces || real <= GAP_SMALL ||
	    (item->role == ITEM_GRADIENT && item->real_lacks))
		return ITEM_AGREES;
	return item->gaps[RUN_AGAIN] > GAP_ROUNDING ? ITEM_VARIES : ITEM_UNREPRODUCED;
}

enum item_standing python_trial_standing(const struct python_trial *trial,
					 const struct item_gaps *item)
{
	const enum gap *gaps = item->gaps;
	enum gap limit = trial->of_backend ? GAP_SMALL : GAP_ROUNDING;
	if (trial->has_real && gaps[RUN_REAL] <= limit)
		return ITEM_AGREES;
	// PyTorch's own modules take other paths uncompiled, so only a backend is held to strides.
	if (item->role == ITEM_STRIDES && (gaps[RUN_CAPTURED] || item->primal_gap > GAP_SMALL))
		return ITEM_AGREES;
	if (item->role == ITEM_DERIVATIVE && gaps[RUN_REAL] == GAP_GROSS &&
	    item->primal_gap <= GAP_SMALL && gaps[RUN_CAPTURED] <= GAP_ROUNDING &&
	    (trial->covered || item->real_lacks))
		return ITEM_DERIVATIVE_LOST;
	if (gaps[RUN_SUBJECT] <= limit && gaps[RUN_CAPTURED] <= GAP_ROUNDING)
		return judge_real(trial, item);
	bool subject_is_steady = gaps[RUN_SUBJECT_AGAIN] <= GAP_ROUNDING;
	if (trial->chance == CHANCE_DRAWS && item->varied >= ROUNDS / 2 && subject_is_steady &&
	    gaps[RUN_SUBJECT] > limit && !trial->tracing_changed)
		return ITEM_FROZEN;
	if (item->varied || !subject_is_steady || gaps[RUN_SUBJECT] <= limit)
		return ITEM_VARIES;
	if (gaps[RUN_AS_COMPILING] > GAP_ROUNDING)
		return ITEM_ASKS;
	if (trial->tracing_changed)
		return ITEM_TRACING;
	if (trial->has_exempt && item->role == ITEM_STATE && !item->is_tensor)
		return ITEM_EXEMPT;
	// A tensor's way from the captured graphs to the script is checked in the graphs.
	if (trial->has_real && !item->is_tensor && item->real_to_subject > GAP_SMALL)
		return ITEM_UNREPRODUCED;
	return item->role == ITEM_DRAWS ? ITEM_FROZEN : ITEM_SUSPECT;
}

bool python_trial_lacks_guard(const struct python_trial *trial, const struct item_gaps *item)
{
	return trial->reuses && !trial->of_backend &&
	       python_trial_standing(trial, item) == ITEM_SUSPECT &&
	       item->gaps[RUN_AFRESH] <= GAP_ROUNDING;
}

bool python_trial_blames_number(const struct python_trial *trial, const struct item_gaps *item)
{
	return trial->misassigned && python_trial_standing(trial, item) == ITEM_SUSPECT &&
	       item->gaps[RUN_IMPOSED] <= GAP_ROUNDING;
}
