// One tensor of an examining pass, from its message through its trial to its record.
#include "examine/state.h"

#include "examine/impact.h"
#include "examine/not_finite.h"
#include "examine/tuning.h"
#include "examine/unchecked.h"
#include "verdict/accusation.h"

enum {
	// The agent keeps ops' own errors, to carry them to the outputs later, up to this many
	// bytes. Those with other signs get more room, since they may be faults.
	KEPT_ERROR_BYTES = 128 << 20,
	KEPT_SIGN_BYTES = 512 << 20,
	// In a large graph, so many tensors are asked for in float64, with so many bytes in all.
	MOST_FLOAT64_TENSORS = 3,
	MOST_FLOAT64_BYTES = 256 << 20,
	// Each builds a kernel, and runs the graph again as far as that.
	MOST_EXACT_SUMS = 8,
};

static enum importance importance_of(const struct observation *observation)
{
	return !observation->comparable || observation->against_eager.out_of_tolerance
		       ? IMPORTANCE_DIVERGES
		       : IMPORTANCE_AGREES;
}

// It is an output, and a kernel was seen to write it.
static bool is_listed_already(const struct observation *observation)
{
	return observation->facts.output && observation->facts.output->listed;
}

static bool keep_error(struct examination *examination, const struct evidence *evidence)
{
	const struct tensor *compiled = &examination->driver.observation.compiled;
	int64_t bytes = 2 * tensor_count(compiled) * (int64_t)compiled->dtype->size;
	int64_t room = evidence->own.signs ? KEPT_SIGN_BYTES : KEPT_ERROR_BYTES;
	if (!evidence->own.any || examination->kept_bytes + bytes > room)
		return false;
	examination->kept_bytes += bytes;
	return true;
}

static void list_tensor(struct examination *examination, int64_t tensor)
{
	const struct trial_driver *driver = &examination->driver;
	const struct evidence *evidence = &examination->call.evidence.items[tensor];
	struct tensor_record *record = &examination->call.records.items[tensor];
	bool cleared = evidence->standing == STANDING_CLEARED;
	record->misread = evidence->standing == STANDING_MISREAD;
	record->damage = cleared ? NULL : driver->damage;
	enum importance importance =
		record->damage ? IMPORTANCE_FINDING : importance_of(&driver->observation);
	examination->importance = importance;
	if (is_listed_already(&driver->observation) && cleared && !evidence->own.any)
		return;
	observation_store(&driver->observation, record, examination_capture(examination),
			  importance);
	if (importance > examination->launch_importance)
		examination->launch_importance = importance;
}

static const char *why_untried(const struct examination *examination)
{
	const struct trial_driver *driver = &examination->driver;
	if (driver->trial.outcome == TRIAL_UNDECIDED)
		return driver->why ? driver->why : "";
	if (driver->observation.facts.region->doubtful)
		return "it differs, but what the compiled side computed it from is not known "
		       "exactly";
	if (examination->record.cuda_graph)
		return "it came from a CUDA graph, and differs from what the kernels give without "
		       "one";
	return "it differs from what the kernels gave when they were run again";
}

static void weigh_output(struct examination *examination, struct evidence *evidence)
{
	const struct observation *output = &examination->driver.observation;
	struct deviation deviation =
		deviation_measure(&output->compiled, &output->eager, &output->options);
	struct output_name name = { output->facts.output->role, output->facts.output->position };
	history_take_output(examination->call.phase->history, name, evidence, &deviation);
	not_finite_take_output(examination->call.phase, name, evidence->compiled_holds);
	impact_take_output(&examination->call, examination->on_trial, output);
}

static struct tensor_reply close_trial(struct examination *examination)
{
	struct trial_driver *driver = &examination->driver;
	const struct trial *trial = &driver->trial;
	int64_t tensor = examination->on_trial;
	struct evidence *evidence = &examination->call.evidence.items[tensor];
	struct tensor_record *record = &examination->call.records.items[tensor];

	accusation_take_trial(&examination->call.evidence, tensor, trial);
	if (trial->untested)
		unchecked_leave_open(
			examination->call.graphs, examination->call.site, evidence->op,
			"whether an op that is much less accurate than eager is at fault",
			driver->why ? driver->why : examination->why_step_untried);
	if (trial_measured_own_error(trial, is_listed_already(&driver->observation))) {
		evidence->own = driver->own;
		evidence->own.can_carry = keep_error(examination, evidence);
		record->own_error = evidence->own.max_abs;
	}
	if (evidence->standing == STANDING_UNTRIED)
		record->why = why_untried(examination);
	list_tensor(examination, tensor);
	if (evidence->kind == EVIDENCE_OUTPUT)
		weigh_output(examination, evidence);

	bool wanted = examination->importance > IMPORTANCE_AGREES ||
		      examination->setting.options->all_inputs;
	const struct output_facts *output = driver->observation.facts.output;
	// They may have brought it in.
	examination->scans_inputs = not_finite_may_begin(&examination->call.evidence, tensor);
	struct tensor_reply reply = {
		.id = tensor,
		.adopt = accusation_adopt(evidence, output && output->role == OUTPUT_INPUT),
		.keep = evidence->own.can_carry,
		.agreed = trial->outcome == TRIAL_CLEARED,
		.pin = trial->outcome == TRIAL_OTHER_DRAWS,
		.inputs = examination->scans_inputs ||
			  (wanted && capture_wants(examination_capture(examination),
						   examination->importance)),
		.inner = trial->outcome == TRIAL_WRONG,
	};
	trial_driver_deinit(driver);
	examination->on_trial = NOBODY;
	return reply;
}

static struct tensor_reply close_candidates_trial(struct examination *examination)
{
	struct trial_driver *driver = &examination->driver;
	struct tensor_reply reply = { .id = NOBODY,
				      .agreed = driver->trial.outcome != TRIAL_WRONG };
	tuning_take(&examination->call, driver);
	trial_driver_deinit(driver);
	return reply;
}

static struct tensor_reply continue_steps_trial(struct examination *examination)
{
	struct trial_driver *driver = &examination->step_driver;
	struct tensor_reply reply = { .id = NOBODY };
	if (trial_driver_next(driver, &reply)) {
		examination->summed |= driver->replay.precision == PRECISION_RESIDUAL;
		return reply;
	}
	examination->exact_sums += examination->summed;
	examination->summed = false;
	accusation_take_step(&examination->call.evidence, driver->observation.facts.op,
			     &driver->trial);
	if (driver->trial.untested)
		examination->why_step_untried = driver->why;
	trial_driver_deinit(driver);
	return reply;
}

// The report shows it beside a tensor that is wrong, and beside a forward's output that diverges.
// Gradients nearly always do, and each would take a whole step in float64.
static bool wants_float64(struct examination *examination)
{
	const struct observation *observation = &examination->driver.observation;
	const struct tensor *eager = &observation->eager;
	bool diverges = observation->facts.output && observation->against_eager.out_of_tolerance;
	bool matters = examination->driver.trial.outcome == TRIAL_WRONG ||
		       (diverges && examination->call.site.call.phase == PHASE_FORWARD);
	int64_t bytes = tensor_count(eager) * (int64_t)sizeof(double);
	if (!matters || examination->all_values || eager->dtype->kind == DTYPE_INTEGER ||
	    examination->float64_tensors == MOST_FLOAT64_TENSORS ||
	    examination->float64_bytes + bytes > MOST_FLOAT64_BYTES)
		return false;
	examination->float64_tensors++;
	examination->float64_bytes += bytes;
	return true;
}

static struct tensor_reply continue_trial(struct examination *examination)
{
	struct trial_driver *driver = &examination->driver;
	struct tensor_reply reply;
	if (trial_driver_next(driver, &reply))
		return reply;
	if (driver->observation.facts.candidate)
		return close_candidates_trial(examination);
	if (!wants_float64(examination))
		return close_trial(examination);
	driver->replay = (struct replay){ PRECISION_GRAPH, DEPTH_INPUTS, 0 };
	return (struct tensor_reply){ &driver->replay, .id = NOBODY };
}

static struct tensor_reply open_steps_trial(struct examination *examination)
{
	const struct observation *observation = &examination->step_driver.observation;
	struct trial_facts facts = {
		// Without eager's, the first replay says what is in the way.
		.equals_eager = observation->comparable && !observation->against_eager.different,
		.is_step = true,
		.has_residual =
			observation->facts.step->terms && examination->exact_sums < MOST_EXACT_SUMS,
	};
	trial_driver_begin(&examination->step_driver, &facts);
	return continue_steps_trial(examination);
}

static struct tensor_reply open_candidates_trial(struct examination *examination)
{
	const struct observation *observation = &examination->driver.observation;
	const struct region *region = observation->facts.region;
	struct trial_facts facts = {
		.equals_eager =
			observation->comparable && comparison_is_exact(&observation->against_eager),
		.from_buffers = true,
		.half = region->half,
	};
	trial_driver_begin(&examination->driver, &facts);
	if (!facts.equals_eager && (region->doubtful || region->random_op != NOBODY))
		trial_give_up(&examination->driver.trial);
	return continue_trial(examination);
}

static struct tensor_reply open_trial(struct examination *examination)
{
	const struct observation *observation = &examination->driver.observation;
	int64_t tensor = call_evidence_add(&examination->call, observation);
	struct passes passes = {
		.digests_taken = examination->setting.real_pass != NULL,
		.reproduced = examination->record.reproduced,
		.cuda_graph = examination->record.cuda_graph != CUDA_GRAPH_NONE,
		.has_triton = examination->call.phase->has_triton,
	};
	struct trial_facts facts = {
		.equals_eager = comparison_is_exact(&observation->against_eager),
		.from_buffers = observation->facts.region->from_buffers,
		.steps_wait = observation->facts.region->steps_wait,
		.alternatives = observation->facts.region->alternatives,
	};
	accusation_prepare(&examination->call.evidence, tensor, passes, &facts);
	trial_driver_begin(&examination->driver, &facts);
	examination->on_trial = tensor;
	return continue_trial(examination);
}

// A read is listed only if it is wrong.
static void take_read(struct examination *examination)
{
	struct trial_driver *driver = &examination->driver;
	const struct observation *read = &driver->observation;
	if (!accusation_read_is_wrong(&read->compiled, &read->written, &read->options))
		return;
	int64_t tensor = call_evidence_add(&examination->call, read);
	if (accusation_take_wrong_read(&examination->call.evidence.items[tensor],
				       read->facts.origin->trusted))
		trial_driver_describe_misread(driver);
	list_tensor(examination, tensor);
}

struct tensor_reply tensors_take(struct examination *examination, const struct message *message)
{
	struct call_evidence *call = &examination->call;
	bool is_step = message->tensor.step != NULL;
	struct trial_driver *driver = is_step ? &examination->step_driver : &examination->driver;
	struct observation *observation = &driver->observation;
	const struct tensor_message *facts = &observation->facts;
	trial_driver_deinit(driver);
	driver->arena = call->arena;
	if (!is_step) {
		trial_driver_deinit(&examination->step_driver);
		examination->on_trial = NOBODY;
	}
	auto_error struct error *err =
		observation_init(observation, message, examination->setting.pid,
				 options_tolerance(examination->setting.options));
	struct tensor_reply reply = { .id = NOBODY };

	if (err && facts->kind == TENSOR_OUTPUT) {
		unchecked_leave_open(call->graphs, call->site, facts->op, "an output",
				     err->message);
	} else if (err) {
		unchecked_note(call->graphs, call->site, facts->op, "a tensor", err->message);
	} else if (facts->step) {
		return open_steps_trial(examination);
	} else if (facts->candidate) {
		return open_candidates_trial(examination);
	} else if (facts->kind == TENSOR_INNER) {
		struct tensor_record record = call_evidence_describe(call, observation);
		observation_store(observation, &record, examination_capture(examination),
				  IMPORTANCE_AGREES);
	} else if (facts->kind == TENSOR_READ) {
		take_read(examination);
	} else if (observation->comparable && facts->origin->trusted) {
		return open_trial(examination);
	} else {
		reply.id = call_evidence_add(call, observation);
		list_tensor(examination, reply.id);
	}
	trial_driver_deinit(driver);
	return reply;
}

struct tensor_reply tensors_take_replay(struct examination *examination,
					const struct replayed_message *message)
{
	struct trial_driver *driver = &examination->driver;
	struct call_evidence *call = &examination->call;
	pid_t pid = examination->setting.pid;
	if (examination->step_driver.observation.facts.step) {
		trial_driver_take(&examination->step_driver, pid, message);
		return continue_steps_trial(examination);
	}
	if (examination->on_trial == NOBODY && !driver->observation.facts.candidate)
		return (struct tensor_reply){ .id = NOBODY };
	if (driver->replay.precision == PRECISION_GRAPH) {
		observation_add_float64(&driver->observation, pid, message->tensor,
					&call->records.items[examination->on_trial], call->arena);
		return close_trial(examination);
	}
	if (driver->replay.precision == PRECISION_STEPS)
		accusation_recall_steps(&call->evidence, examination->on_trial,
					&driver->trial.facts);
	trial_driver_take(driver, pid, message);
	return continue_trial(examination);
}
