#include "dap/walk.h"

#include <string.h>

static void leave_call(struct walk *walk)
{
	for (size_t i = 0; i < walk->n_stops; i++)
		json_decref(walk->stops[i].findings);
	free(take(walk->stops));
	json_decref(take(walk->origins));
	json_decref(take(walk->findings));
	walk->n_stops = walk->passed = 0;
	walk->call = walk->code = NULL;
}

void walk_deinit(struct walk *walk)
{
	walk_set_report(walk, NULL, NULL);
	outline_deinit(&walk->outline);
	json_decref(walk->met);
	*walk = (struct walk){ 0 };
}

void walk_set_report(struct walk *walk, const char *capture, json_t *report)
{
	leave_call(walk);
	outline_deinit(&walk->outline);
	json_decref(walk->report);
	walk->capture = capture;
	walk->report = report;
	outline_init(&walk->outline, report);
}

const json_t *row_in_kernel(const struct row *row)
{
	const json_t *best = row_evidence(row);
	for (size_t i = row->n_values; i-- > 0 && !field(best, "launch");)
		best = row->values[i];
	return field(best, "launch") ? best : NULL;
}

static void enter(struct walk *walk, const json_t *call)
{
	leave_call(walk);
	walk->call = call;
	walk->code = report_code(walk->report, call);
	walk->origins = listing_load_origins(walk->capture, walk->code);
	walk->findings = json_array();
}

// False if it had been met already.
static bool meet(struct walk *walk, const json_t *finding)
{
	auto_free char *key = json_dumps(finding, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
	if (!walk->met)
		walk->met = json_object();
	return !field(walk->met, key) && json_object_set_new(walk->met, key, json_true()) == 0;
}

static void attach(struct walk *walk, json_t *finding, struct stop *stop)
{
	if (!stop->findings)
		stop->findings = json_array();
	json_array_append(stop->findings, finding);
	json_array_append(walk->findings, finding);
}

// An unknown has no culprit, but may say where the doubt lies.
static struct stop *stop_for(struct walk *walk, const json_t *finding)
{
	const json_t *ops = field(finding, "ops");
	const json_t *places[] = { field(finding, "culprit"), field(finding, "at"),
				   json_array_get(ops, json_array_size(ops) - 1),
				   field(finding, "first_divergence") };
	for (size_t p = 0; p < ARRAY_SIZE(places); p++) {
		const struct row *row =
			places[p] ? outline_find_row(&walk->outline, places[p]) : NULL;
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
	enter(walk, call->call);
	int64_t next = 0;
	for (size_t r = 0; r < call->n_rows; r++) {
		int64_t launch = field_integer(row_in_kernel(&call->rows[r]), "launch", -1);
		add_kernels(walk, &next, launch);
		*append(walk->stops, walk->n_stops) = (struct stop){ &call->rows[r], launch, NULL };
	}
	add_kernels(walk, &next, INT64_MAX - 1);
	size_t i;
	json_t *finding;
	json_array_foreach (field(walk->report, "findings"), i, finding)
		if (outline_find_call(&walk->outline, finding) == call && meet(walk, finding))
			attach(walk, finding, stop_for(walk, finding));
}

static bool enter_loose_finding(struct walk *walk)
{
	size_t i;
	json_t *finding;
	json_array_foreach (field(walk->report, "findings"), i, finding) {
		if (!meet(walk, finding))
			continue;
		enter(walk, finding);
		struct stop *stop = append(walk->stops, walk->n_stops);
		*stop = (struct stop){ outline_find_row(&walk->outline, field(finding, "culprit")),
				       -1, NULL };
		for (int64_t at = 0; walk_launch(walk, at); at++)
			if (json_equal(field(walk_launch(walk, at), "name"),
				       field(finding, "kernel")))
				stop->launch = at;
		attach(walk, finding, stop);
		return true;
	}
	return false;
}

const struct stop *walk_next(struct walk *walk, bool last)
{
	while (walk->passed == walk->n_stops) {
		if (walk->calls_begun < walk->outline.n_calls) {
			enter_call(walk, &walk->outline.calls[walk->calls_begun++]);
		} else if (!last || !enter_loose_finding(walk)) {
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

static const json_t *first_wanted(const json_t *findings, unsigned filter)
{
	size_t i;
	json_t *finding;
	enum verdict verdict;
	json_array_foreach (findings, i, finding)
		if (verdict_parse(field_string(finding, "verdict"), &verdict) &&
		    filter & 1U << verdict)
			return finding;
	return NULL;
}

const json_t *walk_finding(const struct walk *walk, unsigned filter)
{
	const struct stop *stop = walk_current(walk);
	const json_t *here = stop ? first_wanted(stop->findings, filter) : NULL;
	const json_t *gravest = first_wanted(walk->findings, filter);
	for (size_t i = 0; here && i < walk->passed; i++)
		if (first_wanted(walk->stops[i].findings, filter) == gravest)
			return here;
	return NULL;
}

const json_t *walk_origin(const struct walk *walk, const json_t *place)
{
	return json_array_get(field(walk->origins, "ops"),
			      (size_t)field_integer(place, "op_index", -1));
}

const json_t *walk_launch(const struct walk *walk, int64_t launch)
{
	return json_array_get(field(walk->code, "launches"), (size_t)launch);
}

struct error *walk_listing(const struct walk *walk, int64_t launch, struct listing *ret)
{
	auto_json json_t *place = json_pack("{s:I}", "launch", (json_int_t)launch);
	fields_copy(place, walk->call, (const char *const[]){ "graph", "phase", NULL });
	return listing_init(ret, walk->capture, walk->report, place);
}
