#include "report/outline.h"

#include <math.h>
#include <stdio.h>

struct key {
	char text[96];
};

// `place` is NULL for the call itself.
static struct key key_of(struct call_key call, const struct place *place)
{
	struct key key;
	snprintf(key.text, sizeof(key.text), "%lld %lld %c %c%lld", (long long)call.graph,
		 (long long)call.number, call.phase == PHASE_BACKWARD ? 'b' : 'f',
		 place ? 'o' : 'c', (long long)(place ? place->op_index : 0));
	return key;
}

struct outline_call *outline_find_call(const struct outline *outline, struct call_key call)
{
	int64_t at = map_get(&outline->positions, key_of(call, NULL).text);
	return at < 0 ? NULL : &outline->calls[at];
}

struct row *outline_find_row(const struct outline *outline, const struct place *place)
{
	struct outline_call *call = place ? outline_find_call(outline, place->call) : NULL;
	int64_t at = call ? map_get(&outline->positions, key_of(place->call, place).text) : -1;
	return at < 0 ? NULL : &call->rows[at];
}

// NULL if the place is in no call.
static struct row *add_row(struct outline *outline, const struct place *place)
{
	struct row *row = outline_find_row(outline, place);
	struct outline_call *call = row || !place ? NULL : outline_find_call(outline, place->call);
	if (!call)
		return row;
	map_set(&outline->positions, key_of(place->call, place).text, (int64_t)call->n_rows);
	row = append(call->rows, call->n_rows);
	row->place = place;
	return row;
}

static void add_call(struct outline *outline, const struct call *call)
{
	if (!outline_find_call(outline, call->key)) {
		map_set(&outline->positions, key_of(call->key, NULL).text,
			(int64_t)outline->n_calls);
		append(outline->calls, outline->n_calls)->call = call;
	}
	foreach (op, call->ops)
		add_row(outline, op);
}

static bool is_worse(const struct tensor_record *tensor, const struct tensor_record *than)
{
	if (!than || tensor->out_of_tolerance != than->out_of_tolerance)
		return !than || tensor->out_of_tolerance > than->out_of_tolerance;
	return fmax(tensor->max_abs, 0) > fmax(than->max_abs, 0);
}

static void add_value(struct row *row, const struct tensor_record *tensor)
{
	if (row)
		// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
		*list_add(row->values) = tensor;
}

static void add_tensor(struct outline *outline, const struct tensor_record *tensor)
{
	if (tensor->misread) {
		struct row *reader = add_row(outline, tensor->read_by);
		if (reader && !reader->misread)
			reader->misread = tensor;
	}
	struct row *row = add_row(outline, &tensor->place);
	add_value(row, tensor);
	// The script's own copy of an output says less than what a kernel showed.
	if (row && tensor->kind != TENSOR_READ && is_worse(tensor, row->tensor) &&
	    !(row->tensor && tensor->kind == TENSOR_OUTPUT && row->tensor->out_of_tolerance))
		row->tensor = tensor;
}

static void give_role(struct outline *outline, const struct finding *finding,
		      const struct place *place, enum role role)
{
	struct row *row = outline_find_row(outline, place);
	if (row && row->role == ROLE_NONE) {
		row->role = role;
		row->finding = finding;
	}
}

static void mark_divergence(struct outline *outline, const struct divergence *first)
{
	struct row *row = first ? outline_find_row(outline, &first->place) : NULL;
	if (row)
		row->first_divergence = true;
}

static void mark_finding(struct outline *outline, const struct finding *finding)
{
	bool amplifies =
		finding->verdict == VERDICT_ROUNDING || finding->verdict == VERDICT_PRECISION;
	enum role role = finding->verdict == VERDICT_RNG ? ROLE_RANDOM : ROLE_CULPRIT;
	give_role(outline, finding, finding->culprit, amplifies ? ROLE_AMPLIFIER : role);
	foreach (source, finding->sources)
		give_role(outline, finding, &source->place,
			  source == finding->sources.items ? ROLE_MAIN_SOURCE : ROLE_SOURCE);
	mark_divergence(outline, finding->first_divergence);
}

void outline_init(struct outline *outline, const struct report *report)
{
	*outline = (struct outline){ 0 };
	if (!report)
		return;
	foreach (call, report->calls)
		add_call(outline, call);
	foreach (value, report->inner_values)
		add_value(outline_find_row(outline, &value->place), value);
	foreach (tensor, report->tensors)
		add_tensor(outline, tensor);
	mark_divergence(outline, report->first_divergence);
	foreach (finding, report->findings)
		mark_finding(outline, finding);
	foreach (not_finite, report->not_finite) {
		struct row *row = outline_find_row(outline, &not_finite->place);
		if (row)
			row->begins = not_finite;
	}
	for (size_t i = 0; i < outline->n_calls; i++)
		for (size_t r = 0; r < outline->calls[i].n_rows; r++)
			outline->calls[i].n_seen += outline->calls[i].rows[r].tensor != NULL;
}

void outline_deinit(struct outline *outline)
{
	for (size_t i = 0; i < outline->n_calls; i++) {
		for (size_t r = 0; r < outline->calls[i].n_rows; r++)
			free((void *)outline->calls[i].rows[r].values.items);
		free(outline->calls[i].rows);
	}
	free(outline->calls);
	map_deinit(&outline->positions);
	*outline = (struct outline){ 0 };
}

const struct tensor_record *row_evidence(const struct row *row)
{
	return row->misread ? row->misread : row->tensor;
}

bool row_diverges(const struct row *row)
{
	return row->role != ROLE_NONE || row->first_divergence || row->begins || row->misread ||
	       (row->tensor && row->tensor->out_of_tolerance);
}
