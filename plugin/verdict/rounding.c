#include "verdict/rounding.h"

#include "util/alloc.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

// float32 has 13 bits more than float16, so a skipped rounding shrinks the error far more than
// this.
#define SKIPPED_RATIO 8.0
// Two independent roundings err by the square root of two times one.
#define ADDED_RATIO 1.3
#define LESS_ACCURATE_RATIO 2.0
// An input that is exact counts as this near to the tolerance, which is about one rounding.
#define LEAST_EXCESS 0.01
// Skipped roundings explain the outputs if at most this share of the wrong elements stays wrong.
#define UNEXPLAINED_SHARE 0.25
// Each candidate costs a run of the whole graph, so a large graph gets fewer.
#define TENSORS_TO_CARRY 1200U
#define LEAST_CANDIDATES 5U
// Beside those, the first so many whose zeros or NaNs have other signs.
#define MOST_SIGNS 8U

bool evidence_skips_rounding(const struct evidence *evidence)
{
	const struct own_error *own = &evidence->own;
	return evidence->half && own->any && own->compiled_rms * SKIPPED_RATIO < own->eager_rms;
}

bool evidence_adds_rounding(const struct evidence *evidence)
{
	const struct own_error *own = &evidence->own;
	return evidence->half && own->eager_rms > 0 &&
	       own->compiled_rms > ADDED_RATIO * own->eager_rms;
}

bool evidence_is_less_accurate(const struct evidence *evidence)
{
	return evidence->own.compiled_rms > LESS_ACCURATE_RATIO * evidence->own.eager_rms;
}

static void choose_outputs(struct rounding *rounding, const struct evidence_list *list)
{
	auto_free bool *marks = xcalloc(list->count, sizeof(*marks));
	for (size_t i = 0; i < list->count; i++) {
		if (list->items[i].kind != EVIDENCE_OUTPUT || !list->items[i].out_of_tolerance ||
		    list->items[i].drew_otherwise)
			continue;
		memset(marks, 0, list->count * sizeof(*marks));
		evidence_list_mark_ancestors(list, (int64_t)i, false, marks);
		bool explained = false;
		for (size_t a = 0; a <= i; a++)
			explained |= marks[a] && list->items[a].standing == STANDING_AT_FAULT;
		if (explained)
			continue;
		*append(rounding->outputs.items, rounding->outputs.count) = (int64_t)i;
		for (size_t a = 0; a <= i; a++)
			rounding->behind[a] |= marks[a];
	}
}

static int by_excess(const void *left, const void *right)
{
	const struct error_source *a = left;
	const struct error_source *b = right;
	if (a->excess != b->excess)
		return a->excess > b->excess ? -1 : 1;
	if (a->effect != b->effect)
		return a->effect > b->effect ? -1 : 1;
	return (a->tensor > b->tensor) - (a->tensor < b->tensor);
}

static void sort_candidates(struct rounding *rounding)
{
	if (rounding->n_candidates)
		qsort(rounding->candidates, rounding->n_candidates, sizeof(struct error_source),
		      by_excess);
}

// A kernel may hand a value on unrounded even though it stores a rounded copy, and then it is the
// consumer that differs from eager.
static void note_unrounded(struct rounding *rounding, const struct evidence_list *list,
			   int64_t tensor)
{
	const struct evidence *evidence = &list->items[tensor];
	if (evidence_skips_rounding(evidence))
		*list_add(rounding->unrounded) = tensor;
	for (size_t i = 0; i < evidence->inputs.count; i++) {
		int64_t input = evidence->inputs.items[i];
		if (list->items[input].half && list->items[input].launch == evidence->launch)
			*list_add(rounding->unrounded) = input;
	}
}

static void choose_candidates(struct rounding *rounding, const struct evidence_list *list)
{
	size_t signed_ones = 0;
	for (size_t i = 0; i < list->count; i++) {
		const struct evidence *evidence = &list->items[i];
		if (!rounding->behind[i] || !evidence->own.any)
			continue;
		bool skips = evidence_skips_rounding(evidence);
		if (evidence->half)
			note_unrounded(rounding, list, (int64_t)i);
		if (!skips && !evidence->own.can_carry) {
			rounding->n_unmeasured++;
			continue;
		}
		// Until it is measured, its own error stands in for its effect.
		if (evidence->own.max_ulp > 0 || !evidence->own.signs)
			*append(rounding->candidates, rounding->n_candidates) =
				(struct error_source){ .tensor = (int64_t)i,
						       .excess = evidence->own.max_ulp };
		if (evidence->own.signs && evidence->own.can_carry && signed_ones++ < MOST_SIGNS)
			*append(rounding->candidates, rounding->n_candidates) =
				(struct error_source){ .tensor = (int64_t)i,
						       .excess = INFINITY,
						       .signs = true };
	}
	if (!list->count || !rounding->n_candidates)
		return;
	sort_candidates(rounding);
	size_t most = MIN(MAX(TENSORS_TO_CARRY / list->count, LEAST_CANDIDATES),
			  ROUNDING_MAX_CANDIDATES) +
		      MIN(signed_ones, MOST_SIGNS);
	if (rounding->n_candidates > most) {
		rounding->n_unmeasured += rounding->n_candidates - most;
		rounding->n_candidates = most;
	}
}

void rounding_init(struct rounding *rounding, const struct evidence_list *list)
{
	*rounding = (struct rounding){
		.behind = xcalloc(list->count, sizeof(bool)),
		.obstacle = NOBODY,
		.noise_floor = -1,
	};
	choose_outputs(rounding, list);
	for (size_t i = list->count; i-- > 0;)
		if (rounding->behind[i] && list->items[i].standing != STANDING_CLEARED)
			rounding->obstacle = (int64_t)i;
	choose_candidates(rounding, list);
}

void rounding_deinit(struct rounding *rounding)
{
	free(rounding->outputs.items);
	free(rounding->behind);
	free(rounding->unrounded.items);
	free(rounding->candidates);
	*rounding = (struct rounding){ 0 };
}

// First each candidate alone, then the inputs, then all skipped roundings together.
bool rounding_next(const struct rounding *rounding, const struct evidence_list *list,
		   struct experiment *ret)
{
	size_t done = rounding->n_done;
	if (!rounding->outputs.count || rounding->obstacle != NOBODY)
		return false;
	if (done < rounding->n_candidates) {
		int64_t *tensor = &rounding->candidates[done].tensor;
		bool skips = evidence_skips_rounding(&list->items[*tensor]);
		enum experiment_kind kind = skips ? EXPERIMENT_UNROUNDED : EXPERIMENT_ERROR;
		*ret = (struct experiment){ rounding->candidates[done].signs ? EXPERIMENT_SIGNS
									     : kind,
					    { tensor, 1 } };
		return true;
	}
	if (done == rounding->n_candidates) {
		*ret = (struct experiment){ .kind = EXPERIMENT_INPUTS };
		return true;
	}
	*ret = (struct experiment){ EXPERIMENT_UNROUNDED, rounding->unrounded };
	return done == rounding->n_candidates + 1 && rounding->unrounded.count;
}

void rounding_take(struct rounding *rounding, const struct evidence_list *list,
		   const struct effect *effect)
{
	int64_t out = 0;
	for (size_t i = 0; i < rounding->outputs.count; i++)
		out += list->items[rounding->outputs.items[i]].out_of_tolerance;
	size_t done = rounding->n_done++;
	if (done < rounding->n_candidates) {
		struct error_source *source = &rounding->candidates[done];
		source->effect = effect->measured ? effect->max_abs : 0;
		source->excess = effect->measured ? effect->excess : 0;
		source->explains = effect->measured && effect->still_out < out;
		rounding->n_unmeasured += !effect->measured;
	} else if (done == rounding->n_candidates) {
		rounding->noise_floor = effect->measured ? effect->max_abs : -1;
	} else {
		rounding->skips_explain =
			effect->measured &&
			(double)effect->still_out <= UNEXPLAINED_SHARE * (double)out;
	}
}

static int64_t furthest_input(const struct evidence_list *list, const struct evidence *evidence)
{
	int64_t furthest = NOBODY;
	for (size_t i = 0; i < evidence->inputs.count; i++) {
		int64_t input = evidence->inputs.items[i];
		if (furthest == NOBODY || list->items[input].excess > list->items[furthest].excess)
			furthest = input;
	}
	return furthest;
}

// The tensor out of tolerance whose difference grew most, measured in tolerances.
static int64_t find_amplifier(const struct rounding *rounding, const struct evidence_list *list)
{
	int64_t amplifier = rounding->outputs.items[0];
	double best = 0;
	for (size_t i = 0; i < list->count; i++) {
		const struct evidence *evidence = &list->items[i];
		if (!rounding->behind[i] || !evidence->out_of_tolerance)
			continue;
		int64_t input = furthest_input(list, evidence);
		double before = input == NOBODY ? 0 : list->items[input].excess;
		double gain = isinf(before) ? 0 : evidence->excess / fmax(before, LEAST_EXCESS);
		if (gain > best) {
			best = gain;
			amplifier = (int64_t)i;
		}
	}
	return amplifier;
}

// The sign of a zero or a NaN is no rounding. It is a fault if it alone puts an output out of
// tolerance, where the compiled output is.
static bool find_zero_signs(const struct rounding *rounding, struct evidence_list *list)
{
	bool found = false;
	for (size_t i = 0; i < rounding->n_candidates; i++) {
		const struct error_source *source = &rounding->candidates[i];
		const struct evidence *evidence = &list->items[source->tensor];
		if (!source->signs || source->excess <= 1 || !source->explains)
			continue;
		found = true;
		bool placed = !evidence->hidden.count;
		struct diagnosis *diagnosis =
			evidence_list_diagnose(list, placed ? VERDICT_MISCOMPILE : VERDICT_UNKNOWN,
					       placed ? FAULT_ZERO_SIGN : FAULT_UNPLACED,
					       placed ? evidence->op : NOBODY, source->tensor);
		if (diagnosis && placed) {
			diagnosis->stage = evidence->rewritten ? STAGE_PASS : STAGE_UNKNOWN;
			diagnosis->sources[diagnosis->n_sources++] = *source;
		}
	}
	return found;
}

static bool has_source_op(const struct diagnosis *diagnosis, const struct evidence_list *list,
			  int64_t op)
{
	for (size_t i = 0; i < diagnosis->n_sources; i++)
		if (list->items[diagnosis->sources[i].tensor].op == op)
			return true;
	return false;
}

static bool main_source_rounds_otherwise(const struct rounding *rounding,
					 const struct evidence_list *list)
{
	if (!rounding->n_candidates || rounding->candidates[0].excess <= 1)
		return false;
	const struct evidence *origin = &list->items[rounding->candidates[0].tensor];
	return evidence_skips_rounding(origin) || evidence_adds_rounding(origin);
}

void rounding_find(struct rounding *rounding, struct evidence_list *list)
{
	if (!rounding->outputs.count)
		return;
	if (rounding->obstacle != NOBODY) {
		evidence_list_diagnose(list, VERDICT_UNKNOWN, FAULT_UNEXPLAINED, NOBODY,
				       rounding->obstacle);
		return;
	}
	sort_candidates(rounding);
	if (find_zero_signs(rounding, list))
		return;

	bool precision = rounding->skips_explain || main_source_rounds_otherwise(rounding, list);
	int64_t amplifier = find_amplifier(rounding, list);
	struct diagnosis *diagnosis =
		evidence_list_diagnose(list, precision ? VERDICT_PRECISION : VERDICT_ROUNDING,
				       FAULT_AMPLIFIED, list->items[amplifier].op, amplifier);
	if (!diagnosis)
		return;
	diagnosis->other = furthest_input(list, &list->items[amplifier]);
	diagnosis->skips_explain = rounding->skips_explain;
	diagnosis->noise_floor = rounding->noise_floor;
	diagnosis->n_unmeasured = rounding->n_unmeasured;
	for (size_t i = 0; i < rounding->n_candidates && diagnosis->n_sources < MAX_SOURCES; i++) {
		const struct error_source *source = &rounding->candidates[i];
		if (source->excess > 0 &&
		    !has_source_op(diagnosis, list, list->items[source->tensor].op))
			diagnosis->sources[diagnosis->n_sources++] = *source;
	}
}
