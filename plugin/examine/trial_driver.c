#include "examine/trial_driver.h"

#include "process/remote.h"
#include "verdict/inaccuracy.h"

#include <math.h>
#include <sys/param.h>

static void leave_slab(struct trial_driver *driver)
{
	tensor_deinit(&driver->compiled);
	tensor_deinit(&driver->seen);
	tensor_deinit(&driver->replayed);
	unexplained_deinit(&driver->unexplained);
	unexplained_deinit(&driver->inaccurate);
}

void trial_driver_deinit(struct trial_driver *driver)
{
	leave_slab(driver);
	observation_deinit(&driver->observation);
	damage_map_deinit(&driver->wrong);
	*driver = (struct trial_driver){ 0 };
}

static const struct slab *current_slab(const struct trial_driver *driver)
{
	return driver->slab.length ? &driver->slab : NULL;
}

static bool next_slab(struct trial_driver *driver)
{
	struct slab *slab = &driver->slab;
	if (!slab->length)
		return false;
	leave_slab(driver);
	slab->start += slab->length;
	slab->length =
		MIN(slab->length, driver->observation.compiled.sizes[slab->dim] - slab->start);
	return slab->length > 0;
}

static struct error *fetch_slab(const struct trial_driver *driver, const struct tensor *whole,
				struct tensor *ret)
{
	struct tensor view = slab_view(current_slab(driver), whole);
	return tensor_fetch(&view, ret) ? NULL : error_errno("cannot read the script's memory");
}

// `packed` may have copies of the slab.
static struct error *enter_slab(struct trial_driver *driver, pid_t pid,
				const struct replayed_message *packed)
{
	const struct observation *observation = &driver->observation;
	if (driver->compiled.dtype)
		return NULL;
	driver->options = observation->options;
	driver->options.seen = observation->options.seen ? &driver->seen : NULL;
	if (!packed || !packed->compiled) {
		TRY(fetch_slab(driver, &observation->seen, &driver->seen));
		return fetch_slab(driver, &observation->compiled, &driver->compiled);
	}
	TRY(remote_tensor(pid, packed->seen, &driver->seen));
	TRY(remote_tensor(pid, packed->compiled, &driver->compiled));
	struct tensor due = slab_view(current_slab(driver), &observation->compiled);
	if (!tensor_same_shape(&driver->compiled, &due) ||
	    (driver->options.seen && !tensor_same_shape(&driver->seen, &due)))
		return error_format("the agent showed another slab");
	return NULL;
}

static void add_damage(struct trial_driver *driver, const struct unexplained *wrong,
		       const struct tensor *right)
{
	const struct tensor *whole = &driver->observation.compiled;
	const struct slab *slab = current_slab(driver);
	const struct unexplained_item *worst = unexplained_worst(wrong);
	if (!worst)
		return;
	bool is_first = !driver->wrong.elements;
	damage_map_add(&driver->wrong, whole, slab, wrong);
	if (is_first) {
		bool has_first_rows = !slab || (!slab->dim && !slab->start);
		auto_free char *stride =
			has_first_rows ? damage_describe_stride(&driver->compiled, right, wrong)
				       : NULL;
		driver->worst.stride = arena_text(driver->arena, stride ? stride : "");
	} else if (!(worst->beyond > driver->worst_beyond)) {
		return;
	}
	struct tensor real = tensor_as_real(right);
	tensor_load(&real, worst->index, 1, &driver->worst.eager);
	driver->worst.worst_at = indices_of(
		whole, slab_index(slab, whole, worst->index / wrong->parts), driver->arena);
	driver->worst.compiled = worst->compiled;
	driver->worst.float64 = worst->exact;
	driver->worst_beyond = worst->beyond;
}

static void describe_damage(struct trial_driver *driver)
{
	if (!driver->wrong.elements)
		return;
	auto_free char *where = damage_describe(&driver->observation.compiled, &driver->wrong);
	driver->worst.elements = driver->wrong.parts;
	driver->worst.where = arena_text(driver->arena, where);
	driver->damage = arena_new(driver->arena, driver->worst);
}

static struct trial_tensors beside(const struct trial_driver *driver, const struct tensor *eager,
				   const struct tensor *exact)
{
	const struct observation *observation = &driver->observation;
	bool is_step = observation->facts.step != NULL;
	return (struct trial_tensors){
		&driver->compiled,
		eager,
		exact,
		driver->options.seen,
		.dtype = is_step ? observation->compiled.dtype : observation->eager.dtype,
		.rounded_once = is_step,
	};
}

static struct error *add_misread_slab(struct trial_driver *driver)
{
	TRY(enter_slab(driver, 0, NULL));
	TRY(fetch_slab(driver, &driver->observation.written, &driver->replayed));
	struct trial_tensors tensors = beside(driver, &driver->replayed, &driver->replayed);
	TRY(unexplained_init(&driver->unexplained, &tensors));
	add_damage(driver, &driver->unexplained, &driver->replayed);
	return NULL;
}

void trial_driver_describe_misread(struct trial_driver *driver)
{
	const struct slab *first = driver->observation.facts.slab;
	driver->slab = first ? *first : driver->slab;
	do
		error_destroy(add_misread_slab(driver));
	while (next_slab(driver));
	describe_damage(driver);
}

void trial_driver_begin(struct trial_driver *driver, const struct trial_facts *facts)
{
	const struct slab *first = driver->observation.facts.slab;
	driver->slab = first ? *first : driver->slab;
	trial_init(&driver->trial, facts);
	driver->whole = driver->trial;
}

bool trial_driver_next(struct trial_driver *driver, struct tensor_reply *ret)
{
	while (!trial_next(&driver->trial, &driver->replay)) {
		if (trial_add_slab(&driver->whole, &driver->trial) && next_slab(driver))
			continue;
		driver->trial = driver->whole;
		double count = (double)MAX(1, driver->observation.against_eager.compared);
		driver->own.compiled_rms = sqrt(driver->squares[0] / count);
		driver->own.eager_rms = sqrt(driver->squares[1] / count);
		describe_damage(driver);
		leave_slab(driver);
		return false;
	}
	*ret = (struct tensor_reply){ &driver->replay, current_slab(driver), .id = NOBODY };
	return true;
}

static void add_own_error(struct own_error *own, const struct comparison *found)
{
	own->any |= !comparison_is_exact(found);
	own->signs |= found->zero_sign_mismatches || found->nan_sign_mismatches;
	own->max_abs = fmax(own->max_abs, found->abs.value);
	own->max_ulp = found->nan_mismatches || found->inf_mismatches
			       ? INFINITY
			       : fmax(own->max_ulp, found->ulp.value);
}

static void take_eager(struct trial_driver *driver, struct tensor *replayed, bool own,
		       struct replay_result *result)
{
	if (driver->trial.next.precision == PRECISION_REDRAWN) {
		result->draws_changed =
			compare(replayed, &driver->replayed, &driver->options).different;
		driver->own = driver->own_before;
	}
	tensor_deinit(&driver->replayed);
	driver->replayed = *replayed;
	*replayed = (struct tensor){ 0 };

	struct comparison found = compare(&driver->compiled, &driver->replayed, &driver->options);
	result->remaining = (size_t)found.different;
	if (own) {
		driver->own_before = driver->own;
		add_own_error(&driver->own, &found);
	}
}

// Being finite where float64 is not, or the reverse, is as far from it as one can be.
static double squares_against(const struct trial_driver *driver, const struct tensor *side,
			      const struct tensor *exact)
{
	struct comparison found = compare(side, exact, &driver->options);
	return found.nan_mismatches || found.inf_mismatches ? INFINITY : found.sum_squares;
}

static struct error *take_float64(struct trial_driver *driver, const struct tensor *exact,
				  struct replay_result *result)
{
	const struct observation *observation = &driver->observation;
	enum trial_stage stage = driver->trial.stage;
	double squares = squares_against(driver, &driver->compiled, exact);
	result->rms = sqrt(squares / (double)MAX(1, tensor_count(exact)));
	if (stage == TRIAL_WITH_SUSPECTS)
		return NULL;
	if (stage == TRIAL_OWN) {
		driver->squares[0] += squares;
		driver->squares[1] += squares_against(driver, &driver->replayed, exact);
	}
	struct trial_tensors tensors = beside(driver, &driver->replayed, exact);
	tensors.must_overflow = trial_demands_overflow(&driver->trial);
	unexplained_deinit(&driver->unexplained);
	TRY(unexplained_init(&driver->unexplained, &tensors));
	if (!trial_weighs_accuracy(&driver->trial))
		return NULL;
	const struct step_facts *step = observation->facts.step;
	unexplained_deinit(&driver->inaccurate);
	TRY(inaccuracy_find(&driver->inaccurate, &tensors, step ? step->terms : 0));
	result->inaccurate = driver->inaccurate.count > 0;
	return NULL;
}

static size_t take_residual(struct trial_driver *driver, const struct tensor *residual)
{
	if (driver->trial.next.precision == PRECISION_EMPTIED) {
		inaccuracy_keep_cut(&driver->inaccurate, residual);
	} else if (driver->trial.next.sample) {
		inaccuracy_allow_constants(&driver->inaccurate, residual);
	} else {
		inaccuracy_take_residual(&driver->inaccurate, residual);
		inaccuracy_keep_alike(&driver->inaccurate, residual);
	}
	return driver->inaccurate.count;
}

static struct error *measure(struct trial_driver *driver, pid_t pid,
			     const struct replayed_message *message, struct replay_result *result)
{
	if (driver->trial.stage == TRIAL_STEPS)
		return *message->why ? error_format("%s", message->why) : NULL;
	auto_tensor struct tensor tensor = { 0 };
	TRY(enter_slab(driver, pid, message));
	TRY(remote_tensor(pid, message->tensor, &tensor));
	if (!compare_possible(&driver->compiled, &tensor))
		return error_format("%s",
				    *message->why ? message->why : "its replay gave another shape");
	bool own = driver->trial.stage == TRIAL_OWN;
	switch (driver->trial.next.precision) {
	case PRECISION_EAGER:
	case PRECISION_REDRAWN:
		take_eager(driver, &tensor, own, result);
		return NULL;
	case PRECISION_LOWERED:
	case PRECISION_ALTERNATIVE:
		result->remaining = driver->unexplained.count -
				    unexplained_count_shared(&driver->unexplained, &tensor);
		return NULL;
	case PRECISION_RESIDUAL:
	case PRECISION_EMPTIED:
		result->remaining = take_residual(driver, &tensor);
		return NULL;
	case PRECISION_FLOAT64:
		TRY(take_float64(driver, &tensor, result));
		break;
	case PRECISION_FLOAT32:
	case PRECISION_NOISY:
		unexplained_allow_sample(&driver->unexplained, &tensor);
		break;
	case PRECISION_STEPS:
	case PRECISION_GRAPH:
		break;
	}
	result->remaining = driver->unexplained.count;
	return NULL;
}

void trial_driver_take(struct trial_driver *driver, pid_t pid,
		       const struct replayed_message *message)
{
	struct replay_result result = { 0 };
	auto_error struct error *err = measure(driver, pid, message, &result);
	result.failed = err != NULL;
	result.broken = err && (message->broken || message->tensor);
	if (err && !driver->why && (result.broken || driver->trial.stage != TRIAL_RESIDUAL))
		driver->why = arena_text(driver->arena, err->message);
	bool own = driver->trial.stage == TRIAL_OWN;
	bool proved = driver->trial.proof != PROOF_NONE;
	trial_take(&driver->trial, &result);
	if (driver->observation.facts.step)
		return;
	bool own_ended = own && driver->trial.stage != TRIAL_OWN;
	if (driver->trial.proof && !proved && driver->inaccurate.count)
		damage_map_deinit(&driver->wrong);
	if (driver->trial.proof && (!proved || own_ended))
		add_damage(driver, &driver->inaccurate, &driver->replayed);
	else if (own_ended && result.remaining)
		add_damage(driver, &driver->unexplained, &driver->replayed);
}
