#include "examine/trial_driver.h"

#include "process/remote.h"
#include "verdict/damage.h"
#include "verdict/inaccuracy.h"

#include <math.h>

void trial_driver_deinit(struct trial_driver *driver)
{
	observation_deinit(&driver->observation);
	tensor_deinit(&driver->replayed);
	unexplained_deinit(&driver->unexplained);
	unexplained_deinit(&driver->inaccurate);
	*driver = (struct trial_driver){ 0 };
}

static void describe_damage(struct trial_driver *driver, const struct unexplained *wrong,
			    const struct tensor *right)
{
	const struct tensor *compiled = &driver->observation.compiled;
	const struct unexplained_item *worst = unexplained_worst(wrong);
	if (!worst)
		return;
	struct tensor real = tensor_as_real(right);
	double eager;
	tensor_load(&real, worst->index, 1, &eager);
	auto_free char *where = damage_describe(compiled, wrong);
	auto_free char *stride = damage_describe_stride(compiled, right, wrong);
	struct damage damage = {
		.elements = (int64_t)wrong->count,
		.where = arena_text(driver->arena, where),
		.stride = arena_text(driver->arena, stride ? stride : ""),
		.worst_at = indices_of(compiled, worst->index / wrong->parts, driver->arena),
		.compiled = worst->compiled,
		.eager = eager,
		.float64 = worst->exact,
	};
	driver->damage = arena_new(driver->arena, damage);
}

static struct trial_tensors beside(const struct trial_driver *driver, const struct tensor *eager,
				   const struct tensor *exact)
{
	const struct observation *observation = &driver->observation;
	bool is_step = observation->facts.step != NULL;
	return (struct trial_tensors){
		&observation->compiled,
		eager,
		exact,
		observation->options.seen,
		.dtype = is_step ? observation->compiled.dtype : observation->eager.dtype,
		.rounded_once = is_step,
	};
}

void trial_driver_describe_misread(struct trial_driver *driver)
{
	const struct tensor *written = &driver->observation.written;
	struct trial_tensors tensors = beside(driver, written, written);
	error_destroy(unexplained_init(&driver->unexplained, &tensors));
	describe_damage(driver, &driver->unexplained, written);
}

static void take_eager(struct trial_driver *driver, struct tensor *replayed, bool own,
		       struct replay_result *result)
{
	const struct observation *observation = &driver->observation;
	if (driver->trial.next.precision == PRECISION_REDRAWN)
		result->draws_changed =
			compare(replayed, &driver->replayed, &observation->options).different;
	tensor_deinit(&driver->replayed);
	driver->replayed = *replayed;
	*replayed = (struct tensor){ 0 };

	struct comparison found =
		compare(&observation->compiled, &driver->replayed, &observation->options);
	result->remaining = (size_t)found.different;
	if (own)
		driver->own = (struct own_error){
			.any = !comparison_is_exact(&found),
			.signs = found.zero_sign_mismatches || found.nan_sign_mismatches,
			.max_abs = found.abs.value,
			.max_ulp = found.nan_mismatches || found.inf_mismatches ? INFINITY
										: found.ulp.value,
		};
}

// Being finite where float64 is not, or the reverse, is as far from it as one can be.
static double error_against(const struct trial_driver *driver, const struct tensor *side,
			    const struct tensor *exact)
{
	struct comparison found = compare(side, exact, &driver->observation.options);
	return found.nan_mismatches || found.inf_mismatches ? INFINITY : comparison_rms(&found);
}

static struct error *take_float64(struct trial_driver *driver, const struct tensor *exact,
				  struct replay_result *result)
{
	const struct observation *observation = &driver->observation;
	enum trial_stage stage = driver->trial.stage;
	result->rms = error_against(driver, &observation->compiled, exact);
	if (stage == TRIAL_WITH_SUSPECTS)
		return NULL;
	if (stage == TRIAL_OWN) {
		driver->own.compiled_rms = result->rms;
		driver->own.eager_rms = error_against(driver, &driver->replayed, exact);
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
	auto_tensor struct tensor tensor = { 0 };
	TRY(remote_tensor(pid, message->tensor, &tensor));
	if (!compare_possible(&driver->observation.compiled, &tensor))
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
	if (driver->trial.proof && !proved)
		describe_damage(driver, &driver->inaccurate, &driver->replayed);
	else if (own && driver->trial.stage != TRIAL_OWN && result.remaining)
		describe_damage(driver, &driver->unexplained, &driver->replayed);
}
