#include "verdict/accusation.h"

#include "util/alloc.h"

static bool *ancestors_of(const struct evidence_list *list, int64_t tensor, bool within_kernel)
{
	bool *marks = xcalloc(list->count, sizeof(*marks));
	evidence_list_mark_ancestors(list, tensor, within_kernel, marks);
	return marks;
}

static bool any_upstream(const struct evidence_list *list, int64_t tensor, enum standing standing)
{
	bool any = false;
	for (size_t i = 0; i < list->count; i++)
		any |= list->items[i].standing == standing;
	if (!any)
		return false;
	auto_free bool *marks = ancestors_of(list, tensor, standing == STANDING_AWAITS_BUFFER);
	for (size_t i = 0; i < list->count; i++)
		if (marks[i] && list->items[i].standing == standing)
			return true;
	return false;
}

// A tap holds an integer in a wider dtype only if its own cannot hold it.
void accusation_take_dtypes(struct evidence *evidence, const struct dtype *compiled,
			    const struct dtype *eager)
{
	evidence->unwrapped = eager->kind == DTYPE_INTEGER && compiled != eager &&
			      !evidence->stored && !evidence->dtype_differs;
}

bool accusation_read_is_wrong(const struct tensor *read, const struct tensor *written,
			      const struct compare_options *how)
{
	return compare_possible(read, written) && compare(read, written, how).out_of_tolerance;
}

bool accusation_take_wrong_read(struct evidence *evidence, bool trusted)
{
	if (trusted)
		evidence->standing = STANDING_MISREAD;
	return trusted;
}

// The script's outputs came from the real pass, and are replayed from the examining one. A GPU is
// not presumed to repeat itself unless digests show that it did.
static bool passes_may_differ(struct passes passes)
{
	return !passes.reproduced || passes.cuda_graph ||
	       (!passes.digests_taken && passes.has_triton);
}

void accusation_recall_steps(const struct evidence_list *list, int64_t tensor,
			     struct trial_facts *facts)
{
	foreach (step, list->doubted_steps) {
		if (!facts->has_residual || !numbers_contain(&list->items[tensor].ops, step->op))
			continue;
		facts->of_step = step->proof ? step->proof : facts->of_step;
		facts->step_untried |= !step->proof;
	}
}

void accusation_prepare(struct evidence_list *list, int64_t tensor, struct passes passes,
			struct trial_facts *facts)
{
	struct evidence *evidence = &list->items[tensor];
	facts->is_output = evidence->kind == EVIDENCE_OUTPUT;
	facts->other_run = facts->is_output && passes_may_differ(passes);
	evidence->doubtful |= facts->other_run;
	facts->half = evidence->half;
	facts->rewritten = evidence->rewritten;
	facts->has_residual = !evidence->doubtful && evidence->ops.count;
	facts->steps_wait &= facts->has_residual;
	accusation_recall_steps(list, tensor, facts);
	facts->random = evidence->random_op != NOBODY;
	facts->confirms_taps =
		evidence->stored && any_upstream(list, tensor, STANDING_AWAITS_BUFFER);
	facts->confirms_rewrites =
		facts->is_output && any_upstream(list, tensor, STANDING_AWAITS_OUTPUT);
}

// A pass may fold one op into another, so that a value is no longer the result that it is tagged
// as. That is no fault unless it reaches an output.
static enum standing once_in_a_buffer(const struct evidence *evidence)
{
	bool before_codegen = evidence->stage == STAGE_TRACING || evidence->stage == STAGE_PASS;
	return before_codegen ? STANDING_AWAITS_OUTPUT : STANDING_AT_FAULT;
}

static void confirm(struct evidence_list *list, int64_t tensor, enum standing waiting)
{
	bool taps = waiting == STANDING_AWAITS_BUFFER;
	auto_free bool *marks = ancestors_of(list, tensor, taps);
	for (size_t i = 0; i < list->count; i++) {
		struct evidence *suspect = &list->items[i];
		if (marks[i] && suspect->standing == waiting)
			suspect->standing = taps ? once_in_a_buffer(suspect) : STANDING_AT_FAULT;
	}
}

static enum standing standing_if_wrong(const struct evidence *evidence)
{
	if (evidence->doubtful)
		return STANDING_UNTRIED;
	if (evidence->view && evidence->reader != NOBODY && !evidence->ops.count)
		return STANDING_MISREAD;
	return evidence->stored ? once_in_a_buffer(evidence) : STANDING_AWAITS_BUFFER;
}

void accusation_take_trial(struct evidence_list *list, int64_t tensor, const struct trial *trial)
{
	struct evidence *evidence = &list->items[tensor];
	evidence->drew_otherwise = trial->redrawn || trial->outcome == TRIAL_OTHER_DRAWS;
	evidence->draws_lost = trial->outcome == TRIAL_OTHER_DRAWS;
	evidence->unfinished = trial->unfinished;
	evidence->proof = trial->proof;
	evidence->has_alternative = trial->alternative != NULL;
	if (trial->alternative)
		evidence->alternative = *trial->alternative;
	// From here on eager follows the compiled draws, so this difference is not handed on.
	if (evidence->drew_otherwise)
		evidence->excess = 0;
	if (trial->lowered_shares)
		evidence->stage = evidence->rewritten ? STAGE_PASS : STAGE_TRACING;
	else if (trial->lowered_ran)
		evidence->stage = STAGE_CODEGEN;

	switch (trial->outcome) {
	case TRIAL_CLEARED:
	case TRIAL_OTHER_DRAWS:
		evidence->standing = STANDING_CLEARED;
		break;
	case TRIAL_UNDECIDED:
		evidence->standing = STANDING_UNTRIED;
		break;
	case TRIAL_WRONG:
		evidence->standing = standing_if_wrong(evidence);
		break;
	}
	if (trial->taps_confirmed)
		confirm(list, tensor, STANDING_AWAITS_BUFFER);
	if (trial->rewrites_confirmed)
		confirm(list, tensor, STANDING_AWAITS_OUTPUT);
}

void accusation_take_step(struct evidence_list *list, int64_t op, const struct trial *trial)
{
	if (trial->outcome == TRIAL_WRONG || trial->untested)
		*list_add(list->doubted_steps) = (struct doubted_step){ op, trial->proof };
}

bool accusation_adopt(const struct evidence *evidence, bool is_input)
{
	if (is_input)
		return evidence->standing == STANDING_CLEARED && !evidence->doubtful;
	return evidence->kind == EVIDENCE_RESULT && evidence->standing != STANDING_MISREAD;
}

// The earliest read by one of a tensor's ops that was wrong.
static int64_t misread_behind(const struct evidence_list *list, const struct evidence *wrong)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct evidence *read = &list->items[i];
		if (read->standing == STANDING_MISREAD &&
		    (read->reader == wrong->op || numbers_contain(&wrong->ops, read->reader)))
			return (int64_t)i;
	}
	return NOBODY;
}

// A view of a value that was seen only in part has earlier views among its inputs, after the value.
static bool is_never_stored(const struct evidence_list *list, const struct evidence *value)
{
	while (value->view && !value->stored && value->inputs.count)
		value = &list->items[value->inputs.items[0]];
	return value->kind == EVIDENCE_RESULT && !value->view && !value->stored;
}

// A value that is never stored can be misread only through a wrong index. Ops that merely move
// elements fold their indices into one expression, so they are one region, named by its last op.
static int64_t last_mover(const struct evidence_list *list, int64_t read, int64_t reader)
{
	const struct evidence *misread = &list->items[read];
	if (!misread->variable || list->items[reader].variable != misread->variable ||
	    !is_never_stored(list, misread))
		return reader;
	int64_t last = reader;
	for (int64_t at = reader, i = reader + 1; i < (int64_t)list->count; i++) {
		const struct evidence *next = &list->items[i];
		if (next->kind != EVIDENCE_RESULT || next->launch != misread->launch ||
		    next->variable != misread->variable || !numbers_contain(&next->inputs, at))
			continue;
		at = i;
		last = next->view && !next->selects ? last : i;
	}
	return last;
}

// AOTAutograd makes such an output again, after the kernels have run.
static bool is_view_of_an_input(const struct evidence_list *list, const struct evidence *output)
{
	bool is = output->kind == EVIDENCE_OUTPUT && output->view && !output->ops.count;
	foreach (input, output->inputs)
		is &= list->items[*input].kind == EVIDENCE_OUTPUT;
	return is;
}

static void accuse(struct evidence_list *list, int64_t tensor)
{
	const struct evidence *wrong = &list->items[tensor];
	int64_t read = misread_behind(list, wrong);
	int64_t mover = read == NOBODY ? tensor : last_mover(list, read, tensor);
	enum fault fault = FAULT_VALUES;
	int64_t culprit = wrong->ops.count ? wrong->ops.items[wrong->ops.count - 1] : wrong->op;
	if (read != NOBODY) {
		// A view that picks out elements decides which are read. Any other only renames
		// them.
		const struct evidence *view = &list->items[read];
		fault = FAULT_READ;
		culprit = view->kind == EVIDENCE_RESULT && view->selects ? view->op : view->reader;
		culprit = mover == tensor ? culprit : list->items[mover].op;
		culprit = view->overwriter == NOBODY ? culprit : view->overwriter;
	} else if (wrong->has_alternative) {
		fault = wrong->alternative.lost_write ? FAULT_LOST_WRITE : FAULT_VALUES;
		culprit = wrong->alternative.op;
	} else if (wrong->hidden.count) {
		evidence_list_diagnose(list, VERDICT_UNKNOWN, FAULT_UNPLACED, NOBODY, tensor);
		return;
	} else if (is_view_of_an_input(list, wrong)) {
		fault = FAULT_VIEW;
	} else if (wrong->kind == EVIDENCE_OUTPUT && !wrong->ops.count && wrong->inputs.count) {
		fault = FAULT_OVERWRITTEN;
	}
	struct diagnosis *diagnosis =
		evidence_list_diagnose(list, VERDICT_MISCOMPILE, fault, culprit, tensor);
	if (diagnosis) {
		diagnosis->stage = wrong->stage;
		diagnosis->other = read;
		diagnosis->folded = mover != tensor;
	}
}

// An output that merely repeats a fault upstream is not another one. That happens when the fault
// gives other values each time, so that the replay's are not the script's.
static bool repeats_a_fault(const struct evidence_list *list, int64_t tensor)
{
	const struct evidence *output = &list->items[tensor];
	for (size_t i = 0; output->kind == EVIDENCE_OUTPUT && i < output->inputs.count; i++)
		if (!output->ops.count &&
		    any_upstream(list, output->inputs.items[i], STANDING_AT_FAULT))
			return true;
	return false;
}

// A replay cannot be given such an integer, so it does not have the inputs that the op had.
static bool reads_unwrapped(const struct evidence_list *list, const struct evidence *reader)
{
	for (size_t i = 0; i < reader->inputs.count; i++)
		if (list->items[reader->inputs.items[i]].unwrapped)
			return true;
	return false;
}

// Of ops that were judged together, one has been found at fault on its own.
static bool includes_a_fault(const struct evidence_list *list, const struct evidence *together)
{
	for (size_t i = 0; together->ops.count > 1 && i < list->count; i++) {
		const struct evidence *other = &list->items[i];
		if (other->standing == STANDING_AT_FAULT && other->ops.count == 1 &&
		    other->ops.items[0] != together->op &&
		    numbers_contain(&together->ops, other->ops.items[0]))
			return true;
	}
	return false;
}

void accusation_find(struct evidence_list *list)
{
	for (int64_t i = 0; i < (int64_t)list->count; i++) {
		const struct evidence *evidence = &list->items[i];
		if (evidence->standing == STANDING_AT_FAULT && !repeats_a_fault(list, i) &&
		    !reads_unwrapped(list, evidence) && !includes_a_fault(list, evidence))
			accuse(list, i);
		if (evidence->drew_otherwise)
			evidence_list_diagnose(list, VERDICT_RNG, FAULT_DRAWS, evidence->random_op,
					       i);
	}
}

enum stage accusation_stage(const struct diagnosis *diagnosis, bool stale)
{
	bool before_codegen = diagnosis->stage == STAGE_TRACING || diagnosis->stage == STAGE_PASS;
	return stale && !before_codegen && diagnosis_shows_fault(diagnosis) ? STAGE_CACHE
									    : diagnosis->stage;
}
