#include "dap/walk.h"

#include "capture/children.h"
#include "capture/load.h"

#include <string.h>
#include <sys/param.h>

static void leave_call(struct walk *walk)
{
	for (size_t i = 0; i < walk->n_stops; i++)
		free((void *)walk->stops[i].findings.items);
	free(take(walk->stops));
	free((void *)take(walk->findings.items));
	arena_release(take(walk->arena));
	walk->ops = (struct op_origins){ 0 };
	walk->n_stops = walk->passed = walk->findings.count = 0;
	walk->key = NULL;
	walk->call = NULL;
	walk->code = NULL;
}

void walk_deinit(struct walk *walk)
{
	leave_call(walk);
	report_release(walk->report);
	free(walk->capture);
	map_deinit(&walk->begun_in);
	outline_deinit(&walk->outline);
	map_deinit(&walk->met);
	*walk = (struct walk){ 0 };
}

void walk_set_report(struct walk *walk, const char *folder, const struct report *report)
{
	leave_call(walk);
	outline_deinit(&walk->outline);
	report_release(walk->report);
	free(walk->capture);
	walk->capture = children_folder(folder, report);
	walk->report = report;
	outline_init(&walk->outline, report);
}

static bool has_launch(const struct tensor_record *tensor)
{
	return tensor && tensor->launch >= 0;
}

const struct tensor_record *row_in_kernel(const struct row *row)
{
	const struct tensor_record *best = row_evidence(row);
	for (size_t i = row->values.count; i-- > 0 && !has_launch(best);)
		best = row->values.items[i];
	return has_launch(best) ? best : NULL;
}

static void enter(struct walk *walk, const struct call_key *key)
{
	leave_call(walk);
	walk->key = key;
	walk->code = report_code(walk->report, *key);
	walk->arena = arena_create(NULL);
	walk->ops = capture_load_origins(walk->capture, walk->code, walk->arena).ops;
}

// False if it had been met already. A finding has no id, and moves as graver ones arrive, so it is
// known by its contents.
static bool meet(struct walk *walk, const struct finding *finding)
{
	auto_free char *contents = record_format(&finding_type, finding);
	auto_free char *key = xasprintf("%s %s", walk->capture, contents);
	return map_add(&walk->met, key);
}

static void add_finding(struct finding_list *list, const struct finding *finding)
{
	// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
	*list_add(*list) = finding;
}

static void attach(struct walk *walk, const struct finding *finding, struct stop *stop)
{
	add_finding(&stop->findings, finding);
	add_finding(&walk->findings, finding);
}

// An unknown has no culprit, but may say where the doubt lies.
static struct stop *stop_for(struct walk *walk, const struct finding *finding)
{
	const struct divergence *first = finding->first_divergence;
	const struct place *places[] = { finding->culprit, finding->at,
					 list_at(finding->ops, finding->ops.count - 1),
					 first ? &first->place : NULL };
	for (size_t p = 0; p < ARRAY_SIZE(places); p++) {
		const struct row *row = outline_find_row(&walk->outline, places[p]);
		for (size_t i = 0; row && i < walk->n_stops; i++)
			if (walk->stops[i].row == row)
				return &walk->stops[i];
	}
	struct stop *last = append(walk->stops, walk->n_stops);
	last->launch = -1;
	return last;
}

static void add_kernels(struct walk *walk, int64_t *next, int64_t last)
{
	for (; *next <= last && walk_launch(walk, *next); ++*next)
		append(walk->stops, walk->n_stops)->launch = *next;
}

static void enter_call(struct walk *walk, const struct outline_call *call)
{
	enter(walk, &call->call->key);
	walk->call = call->call;
	int64_t next = 0;
	for (size_t r = 0; r < call->n_rows; r++) {
		const struct tensor_record *tensor = row_in_kernel(&call->rows[r]);
		int64_t launch = tensor ? tensor->launch : -1;
		add_kernels(walk, &next, launch);
		*append(walk->stops, walk->n_stops) =
			(struct stop){ .row = &call->rows[r], .launch = launch };
	}
	add_kernels(walk, &next, INT64_MAX - 1);
	foreach (finding, walk->report->findings)
		if (outline_find_call(&walk->outline, finding->call) == call && meet(walk, finding))
			attach(walk, finding, stop_for(walk, finding));
}

static bool enter_loose_finding(struct walk *walk)
{
	foreach (finding, walk->report->findings) {
		if (!meet(walk, finding))
			continue;
		enter(walk, &finding->call);
		struct stop *stop = append(walk->stops, walk->n_stops);
		stop->row = outline_find_row(&walk->outline, finding->culprit);
		stop->launch = -1;
		for (int64_t at = 0; walk_launch(walk, at); at++)
			if (*finding->kernel &&
			    strcmp(walk_launch(walk, at)->name, finding->kernel) == 0)
				stop->launch = at;
		attach(walk, finding, stop);
		return true;
	}
	return false;
}

const struct stop *walk_next(struct walk *walk, bool last)
{
	while (walk->passed == walk->n_stops) {
		int64_t begun = walk->report ? MAX(map_get(&walk->begun_in, walk->capture), 0) : 0;
		if ((size_t)begun < walk->outline.n_calls) {
			map_set(&walk->begun_in, walk->capture, begun + 1);
			walk->calls_begun++;
			enter_call(walk, &walk->outline.calls[begun]);
		} else if (!last || !walk->report || !enter_loose_finding(walk)) {
			leave_call(walk);
			return NULL;
		}
	}
	return &walk->stops[walk->passed++];
}

const struct stop *walk_current(const struct walk *walk)
{
	return walk->passed ? &walk->stops[walk->passed - 1] : NULL;
}

struct call_key walk_call_key(const struct walk *walk)
{
	return walk->key ? *walk->key : NO_CALL;
}

static const struct finding *first_wanted(struct finding_list findings, unsigned filter)
{
	foreach (finding, findings)
		if (filter & 1U << (*finding)->verdict)
			return *finding;
	return NULL;
}

const struct finding *walk_finding(const struct walk *walk, unsigned filter)
{
	const struct stop *stop = walk_current(walk);
	const struct finding *here = stop ? first_wanted(stop->findings, filter) : NULL;
	const struct finding *gravest = first_wanted(walk->findings, filter);
	for (size_t i = 0; here && i < walk->passed; i++)
		if (first_wanted(walk->stops[i].findings, filter) == gravest)
			return here;
	return NULL;
}

const struct op_origin *walk_origin(const struct walk *walk, const struct place *place)
{
	return op_origin_at(walk->ops, place->op_index);
}

const struct kernel_file *walk_launch(const struct walk *walk, int64_t launch)
{
	return walk->code ? list_at(walk->code->launches, launch) : NULL;
}

struct error *walk_listing(const struct walk *walk, int64_t launch, struct listing *ret)
{
	return listing_init(ret, walk->capture, walk->report, walk_call_key(walk), launch);
}
