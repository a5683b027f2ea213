// Turns a finished comparison with Python into a finding, or says why it decides nothing.
#include "examine/python_state.h"

#include "examine/breach.h"
#include "examine/occasions.h"
#include "examine/unchecked.h"
#include "report/explain.h"

#include <string.h>

enum {
	// Of the items that differ. One fault spoils many, and each search takes time.
	MOST_SEARCHES = 16,
};

static const struct users_line no_line = { .file = "", .line = -1 };

struct suspect {
	size_t at; // among the trial's items
	const char *path;
	enum item_standing standing;
	struct parting parting;
};

static int64_t end_of(const struct python_call *call, enum python_run run, const char *path)
{
	const struct item *item = python_call_item(call, run, path);
	return item ? item->step : NOBODY;
}

// What Python read on the way counts only if nothing there may differ rightly.
static struct parting find_parting(struct python_call *call, const char *path, bool steady)
{
	struct flow python = call->python.flow;
	struct flow subject = call->subject.flow;
	python.end = end_of(call, RUN_TRACED, path);
	subject.end = end_of(call, RUN_SUBJECT, path);
	if (steady) {
		python.exits = call->accounts[RUN_TRACED].message.exits;
		subject.exits = call->accounts[RUN_SUBJECT].message.exits;
	}
	return dataflow_part(&python, &subject, call->trial.of_backend);
}

// With no tensor op behind it, a difference must be one that rounding cannot be.
static bool is_proven(const struct python_call *call, const struct suspect *suspect)
{
	const struct item_gaps *item = &call->trial.items.items[suspect->at];
	if (suspect->parting.kind == PARTING_UNCLEAR)
		return item->role == ITEM_EXCEPTION && call->compare.compiler_raised;
	return suspect->parting.kind != PARTING_NONE || item->gaps[RUN_SUBJECT] > GAP_SMALL;
}

static struct place place_at(struct python_call *call, const char *op, struct users_line line)
{
	struct place place = nowhere;
	const char *file = *line.file ? line.file : call->compare.site.file;
	place.op = op;
	place.file = *file ? graphs_add_source(call->graphs, file) : "";
	place.line = *line.file ? line.line : call->compare.site.line;
	place.call.phase = call->compare.site.call.phase;
	return place;
}

// Where the compiled side's step is one op of the call's last graph, the tables can mark its row.
static void tie_to_graph(struct python_call *call, struct place *place, int64_t at)
{
	const struct step_message *step = list_at(call->subject.messages, at);
	const struct graph_phase *phase = graphs_find(call->graphs, call->compare.site.call);
	int64_t found = NOBODY;
	int count = 0;
	for (int64_t op = 0; step && phase && op < (int64_t)phase->graph->ops.count; op++) {
		const struct op_origin *origin = op_origin_at(phase->graph->ops, op);
		if (origin && origin->line == place->line && step->line.line == place->line &&
		    strcmp(origin->file, step->line.file) == 0 &&
		    strcmp(origin->op, step->name) == 0) {
			found = op;
			count++;
		}
	}
	if (count != 1)
		return;
	place->call.graph = call->compare.site.call.graph;
	place->call.number = call->compare.site.call.number;
	place->op_index = found;
	place->module = op_origin_at(phase->graph->ops, found)->module;
}

static struct users_line owner_of(const struct hook *hook)
{
	return (struct users_line){ .file = hook->file, .line = hook->line };
}

static const char *step_in_words(struct python_call *call, const struct traced_run *run, int64_t at)
{
	const struct step_message *step = list_at(run->messages, at);
	if (!step)
		return "";
	const char *name = step->backward ? step->op : step->name;
	return *step->scalars ? arena_printf(call->arena, "%s with %s", name, step->scalars) : name;
}

// For a derivative that is lost. AOTAutograd may rebuild a view from another result that it takes
// for the view's base, and so from a detach of that base.
static const struct step_message *detach_beneath(const struct python_call *call, const char *path)
{
	const struct item *derivative = python_call_item(call, RUN_TRACED, path);
	const struct item *view =
		derivative ? python_call_item(call, RUN_REAL, derivative->primal) : NULL;
	if (!view || !*view->base)
		return NULL;
	const struct step_message *step =
		list_at(call->python.messages, end_of(call, RUN_TRACED, view->base));
	return step && strcmp(step->op, "detach") == 0 ? step : NULL;
}

static enum difference_kind kind_of(const struct python_call *call, const struct suspect *suspect)
{
	static const enum difference_kind kinds[] = {
		[PARTING_UNCLEAR] = DIFFERENCE_VALUE,	[PARTING_NONE] = DIFFERENCE_VALUE,
		[PARTING_CHANGED] = DIFFERENCE_CHANGED, [PARTING_DROPPED] = DIFFERENCE_DROPPED,
		[PARTING_ADDED] = DIFFERENCE_ADDED,	[PARTING_HOOK] = DIFFERENCE_HOOK,
	};
	if (suspect->standing == ITEM_FROZEN)
		return DIFFERENCE_FROZEN;
	if (suspect->standing == ITEM_DERIVATIVE_LOST)
		return detach_beneath(call, suspect->path) ? DIFFERENCE_DETACHED
							   : DIFFERENCE_DERIVATIVE;
	if (python_trial_blames_number(&call->trial, &call->trial.items.items[suspect->at]))
		return DIFFERENCE_NUMBER;
	enum difference_kind kind = kinds[suspect->parting.kind];
	// Whatever the compiled call runs after the exception is lacking in Python.
	bool is_exception = call->trial.items.items[suspect->at].role == ITEM_EXCEPTION;
	return is_exception && kind != DIFFERENCE_CHANGED && kind != DIFFERENCE_HOOK
		       ? DIFFERENCE_EXCEPTION
		       : kind;
}

// Where the two runs part; or else where Python changed the item, or made its tensor.
static struct place find_culprit(struct python_call *call, const struct suspect *suspect,
				 struct difference *difference)
{
	const struct users_line *drew_at = call->accounts[RUN_TRACED].message.drew_at;
	if (difference->kind == DIFFERENCE_FROZEN && drew_at)
		return place_at(call, "the draw", *drew_at);
	if (difference->kind == DIFFERENCE_DETACHED)
		return place_at(call, "detach", detach_beneath(call, suspect->path)->line);
	const struct assignment *number = call->number.compiled;
	if (difference->kind == DIFFERENCE_NUMBER) {
		struct users_line line = { number->file, .line = number->line };
		struct place place = place_at(call, "the statement", line);
		place.call.phase = PHASE_FORWARD;
		return place;
	}
	const struct parting *parting = &suspect->parting;
	const struct traced_run *run = parting->at_compiled ? &call->subject : &call->python;
	const struct item *item = python_call_item(call, RUN_TRACED, suspect->path);
	if (!item && difference->kind == DIFFERENCE_DERIVATIVE)
		item = python_call_item(call, RUN_REAL, suspect->path);
	const struct step_message *step =
		parting->kind > PARTING_NONE && difference->kind != DIFFERENCE_EXCEPTION
			? list_at(run->messages, parting->at)
			: NULL;
	if (!step && item && item->role != ITEM_EXCEPTION &&
	    (item->role != ITEM_STATE || !item->line)) {
		const char *path = *item->primal ? item->primal : item->path;
		step = list_at(call->python.messages, end_of(call, RUN_TRACED, path));
	}
	struct users_line line = item && item->line ? *item->line : no_line;
	const char *op = item && item->role == ITEM_RESULT ? "return" : "the statement";
	if (step && *step->op) {
		line = step->line;
		op = step->name;
	} else if (!*line.file) {
		op = "the call";
	}
	bool is_unchanged = !python_call_item(call, RUN_SUBJECT, suspect->path);
	if (line.hook && difference->kind == DIFFERENCE_VALUE && is_unchanged)
		difference->kind = DIFFERENCE_HOOK;
	if (line.hook && difference->kind == DIFFERENCE_HOOK) {
		struct place inside = place_at(call, "", line);
		struct hook hook = { line.hook->name, inside.file, inside.line };
		difference->hook = arena_new(call->arena, hook);
		line = owner_of(line.hook);
		op = "the hook";
	}
	struct place place = place_at(call, op, line);
	if (step && *step->op)
		place.call.phase = step->backward ? PHASE_BACKWARD : PHASE_FORWARD;
	return place;
}

static void record_once(struct python_call *call, struct finding *finding, const struct place *at)
{
	explain_finding(finding, call->arena);
	finding->occasion = occasion_from(call->graphs, &call->compare.occasion, at, call->arena);
	if (graphs_take_python_fault(call->graphs, at))
		capture_add_finding(call->graphs->capture, finding);
}

static void record_exception(struct python_call *call, const struct item *raised)
{
	struct place at = place_at(call, "", no_line);
	struct finding finding = BLANK(finding);
	finding.fault = FAULT_EXCEPTION;
	finding.verdict = fault_verdict(finding.fault);
	finding.stage = call->trial.of_backend ? STAGE_BACKEND : STAGE_UNKNOWN;
	finding.call = at.call;
	finding.at = &at;
	if (raised->line)
		finding.culprit =
			arena_new(call->arena, place_at(call, "the statement", *raised->line));
	finding.exception = raised->text;
	finding.compiling = call->compare.compiler_raised;
	record_once(call, &finding, finding.culprit ? finding.culprit : &at);
}

static void record_breach(struct python_call *call, const struct breached *breached)
{
	struct place culprit = place_at(call, breached->op, breached->line);
	struct finding finding = breach_finding(&breached->breach, &culprit);
	record_once(call, &finding, &culprit);
}

static void record(struct python_call *call, const struct suspect *suspect)
{
	const struct python_trial *trial = &call->trial;
	const struct item *real = python_call_item(call, RUN_REAL, suspect->path);
	if (real && real->role == ITEM_EXCEPTION) {
		record_exception(call, real);
		return;
	}
	bool lost = suspect->standing == ITEM_DERIVATIVE_LOST;
	struct difference difference = { kind_of(call, suspect), .what = suspect->path };
	struct divergence first = { find_culprit(call, suspect, &difference), .tensor = -1 };
	if (difference.kind == DIFFERENCE_CHANGED || difference.kind == DIFFERENCE_ADDED)
		tie_to_graph(call, &first.place, suspect->parting.compiled);
	if (difference.kind == DIFFERENCE_NUMBER) {
		const struct misassignment *number = &call->number;
		const char *name = number->compiled->name;
		difference.python_op =
			arena_printf(call->arena, "%s = %s", name, number->python_value);
		difference.compiled_op =
			arena_printf(call->arena, "%s = %s", name, number->compiled_value);
	} else if (suspect->parting.kind > PARTING_NONE) {
		difference.python_op = step_in_words(call, &call->python, suspect->parting.python);
		difference.compiled_op =
			step_in_words(call, &call->subject, suspect->parting.compiled);
	}
	if (python_trial_lacks_guard(trial, &trial->items.items[suspect->at])) {
		struct earlier_call earlier = *call->compare.earlier;
		earlier.file = *earlier.file ? graphs_add_source(call->graphs, earlier.file) : "";
		difference.reused = arena_new(call->arena, earlier);
	}
	difference.backend = call->compare.backend;

	struct finding finding = BLANK(finding);
	finding.fault = FAULT_CAPTURED;
	finding.verdict = fault_verdict(finding.fault);
	finding.stage = lost ? STAGE_TRACING : STAGE_DYNAMO;
	if (trial->of_backend)
		finding.stage = STAGE_BACKEND;
	finding.culprit = &first.place;
	finding.first_divergence = &first;
	finding.call = first.place.call;
	finding.difference = &difference;
	finding.captured =
		python_call_item_in_words(call, lost ? RUN_REAL : RUN_SUBJECT, suspect->path);
	finding.uncompiled = python_call_item_in_words(call, RUN_TRACED, suspect->path);
	record_once(call, &finding, &first.place);
}

static const char *excuse_in_words(struct python_call *call, const struct suspect *suspect)
{
	static const char *const chances[] = {
		[CHANCE_NONE] = "it varies between two uncompiled runs too",
		[CHANCE_CLOCK] =
			"the call reads the clock or the like, and it varies uncompiled too",
		[CHANCE_DRAWS] = "it depends on random numbers from Python or NumPy",
	};
	const char *why = "where that begins is not known, so it may be rounding";
	if (suspect->standing == ITEM_VARIES)
		why = chances[call->trial.chance];
	else if (suspect->standing == ITEM_ASKS)
		why = "it depends on torch.compiler.is_compiling()";
	else if (suspect->standing == ITEM_UNREPRODUCED)
		why = "the difference does not recur when the compiled call is run again";
	else if (suspect->standing == ITEM_EXEMPT)
		why = arena_printf(call->arena, "Dynamo was told that it need not run %s",
				   call->accounts[RUN_TRACED].message.exempt);
	else if (suspect->standing == ITEM_TRACING)
		why = arena_printf(call->arena, "compiling has itself changed %s",
				   call->accounts[RUN_SUBJECT].message.changed_by_tracing);
	return arena_printf(call->arena, "%s differs, but %s", suspect->path, why);
}

static bool is_steady(const struct python_trial *trial)
{
	foreach (item, trial->items) {
		enum item_standing standing = python_trial_standing(trial, item);
		if (standing == ITEM_VARIES || standing == ITEM_ASKS)
			return false;
	}
	return true;
}

// Whether this tells more than `other`: an op before a value, and the earlier op of two.
static bool tells_more(const struct suspect *suspect, const struct suspect *other)
{
	bool has_op = suspect->parting.kind > PARTING_NONE;
	if (!other->path || has_op != (other->parting.kind > PARTING_NONE))
		return has_op || !other->path;
	return has_op && (uint64_t)suspect->parting.python < (uint64_t)other->parting.python;
}

// A call that raised before it had a graph shows nothing of the compiler.
static void count_call(const struct python_call *call)
{
	const struct compare_message *compare = &call->compare;
	if (compare->site.call.phase == PHASE_BACKWARD ||
	    (!compare->has_graphs && python_call_has_raised(call, RUN_REAL)))
		return;
	call->graphs->calls.against_python++;
	if (!compare->has_graphs)
		unchecked_note(call->graphs, compare->site, NOBODY, "any compiled code of a call",
			       "Dynamo made no graph of it; TORCH_LOGS=graph_breaks may say why");
}

static struct account_reply undecided(const char *why)
{
	return (struct account_reply){ .outcome = OUTCOME_UNDECIDED, .why = why };
}

struct account_reply python_call_conclude(struct python_call *call)
{
	const struct python_trial *trial = &call->trial;
	const struct breached *breached = call->accounts[RUN_CAPTURED].message.breached;
	if (trial->breached) {
		count_call(call);
		record_breach(call, breached);
		return (struct account_reply){ .outcome = OUTCOME_FAULT };
	}
	struct suspect proven = { 0 };
	struct suspect unproven = { 0 };
	struct suspect excused = { 0 };
	bool steady = is_steady(trial);
	int searches = 0;
	for (size_t at = 0; at < trial->items.count; at++) {
		const struct item_gaps *item = &trial->items.items[at];
		struct suspect suspect = { at, call->paths.items[at],
					   .standing = python_trial_standing(trial, item) };
		if (suspect.standing == ITEM_AGREES)
			continue;
		bool is_suspect = suspect.standing == ITEM_SUSPECT;
		if ((is_suspect || suspect.standing == ITEM_FROZEN) && searches++ < MOST_SEARCHES)
			suspect.parting = find_parting(call, suspect.path, steady);
		if (suspect.standing > ITEM_SUSPECT || (is_suspect && is_proven(call, &suspect)))
			proven = tells_more(&suspect, &proven) ? suspect : proven;
		else if (is_suspect && item->gaps[RUN_SUBJECT] > GAP_SMALL && !unproven.path)
			unproven = suspect;
		else if (!is_suspect && !excused.path)
			excused = suspect;
	}
	const char *unread = call->accounts[RUN_UNCOMPILED].message.unread;
	if (!proven.path && unproven.path && call->compare.covered)
		unchecked_leave_open(call->graphs, call->compare.site, NOBODY,
				     "a call against your own Python",
				     excuse_in_words(call, &unproven));
	if (!proven.path && (unproven.path || excused.path))
		return undecided(excuse_in_words(call, unproven.path ? &unproven : &excused));
	if (!proven.path && *unread && !call->compare.covered)
		return undecided(arena_printf(call->arena, "%s cannot be read", unread));
	count_call(call);
	if (proven.path)
		record(call, &proven);
	return (struct account_reply){ .outcome = proven.path ? OUTCOME_FAULT : OUTCOME_AGREES };
}
