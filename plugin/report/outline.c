#include "report/outline.h"

#include "capture/journal.h"
#include "util/alloc.h"

#include <stdio.h>
#include <string.h>

struct key {
	char text[96];
};

static struct key key_of(const json_t *place, bool with_op)
{
	struct key key;
	snprintf(key.text, sizeof(key.text), "%lld %lld %c %c%lld",
		 (long long)field_integer(place, "graph", -1),
		 (long long)field_integer(place, "call", -1),
		 strcmp(field_string(place, "phase"), "backward") ? 'f' : 'b', with_op ? 'o' : 'c',
		 (long long)(with_op ? field_integer(place, "op_index", -1) : 0));
	return key;
}

struct outline_call *outline_find_call(const struct outline *outline, const json_t *place)
{
	int64_t at = field_integer(outline->positions, key_of(place, false).text, -1);
	return at < 0 ? NULL : &outline->calls[at];
}

struct row *outline_find_row(const struct outline *outline, const json_t *place)
{
	struct outline_call *call = outline_find_call(outline, place);
	int64_t at = field_integer(outline->positions, key_of(place, true).text, -1);
	return !call || at < 0 ? NULL : &call->rows[at];
}

// NULL if the place is in no call.
static struct row *add_row(struct outline *outline, const json_t *place)
{
	struct row *row = outline_find_row(outline, place);
	struct outline_call *call = row ? NULL : outline_find_call(outline, place);
	if (!call)
		return row;
	json_object_set_new(outline->positions, key_of(place, true).text,
			    json_integer((json_int_t)call->n_rows));
	row = append(call->rows, call->n_rows);
	row->place = place;
	return row;
}

static void add_call(struct outline *outline, const json_t *call)
{
	if (!outline_find_call(outline, call)) {
		json_object_set_new(outline->positions, key_of(call, false).text,
				    json_integer((json_int_t)outline->n_calls));
		append(outline->calls, outline->n_calls)->call = call;
	}
	size_t i;
	json_t *op;
	json_array_foreach (field(call, "ops"), i, op)
		add_row(outline, op);
}

static bool is_worse(const json_t *tensor, const json_t *than)
{
	int64_t count = field_integer(tensor, "out_of_tolerance", 0);
	int64_t other = field_integer(than, "out_of_tolerance", 0);
	if (!than || count != other)
		return !than || count > other;
	return field_number(tensor, "max_abs") > field_number(than, "max_abs");
}

static void add_value(struct row *row, const json_t *tensor)
{
	if (row)
		// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
		*append(row->values, row->n_values) = tensor;
}

static void add_tensor(struct outline *outline, const json_t *tensor)
{
	const char *kind = field_string(tensor, "kind");
	if (field_flag(tensor, "misread")) {
		struct row *reader = add_row(outline, field(tensor, "read_by"));
		if (reader && !reader->misread)
			reader->misread = tensor;
	}
	struct row *row = add_row(outline, tensor);
	add_value(row, tensor);
	// The script's own copy of an output says less than a sighting in a kernel.
	if (row && strcmp(kind, "read") != 0 && is_worse(tensor, row->tensor) &&
	    !(row->tensor && strcmp(kind, "output") == 0 &&
	      field_integer(row->tensor, "out_of_tolerance", 0)))
		row->tensor = tensor;
}

static void give_role(struct outline *outline, const json_t *finding, const json_t *place,
		      enum role role)
{
	struct row *row = outline_find_row(outline, place);
	if (row && row->role == ROLE_NONE) {
		row->role = role;
		row->finding = finding;
	}
}

static void mark_divergence(struct outline *outline, const json_t *owner)
{
	struct row *row = outline_find_row(outline, field(owner, "first_divergence"));
	if (row)
		row->first_divergence = true;
}

static void mark_finding(struct outline *outline, const json_t *finding)
{
	const char *verdict = field_string(finding, "verdict");
	bool amplifies = strcmp(verdict, "rounding") == 0 || strcmp(verdict, "precision") == 0;
	enum role role = strcmp(verdict, "rng") == 0 ? ROLE_RANDOM : ROLE_CULPRIT;
	give_role(outline, finding, field(finding, "culprit"), amplifies ? ROLE_AMPLIFIER : role);
	size_t i;
	json_t *source;
	json_array_foreach (field(finding, "sources"), i, source)
		give_role(outline, finding, source, i == 0 ? ROLE_MAIN_SOURCE : ROLE_SOURCE);
	mark_divergence(outline, finding);
}

void outline_init(struct outline *outline, const json_t *report)
{
	*outline = (struct outline){ .positions = json_object() };
	size_t i;
	json_t *item;
	json_array_foreach (field(report, "calls"), i, item)
		add_call(outline, item);
	json_array_foreach (field(report, "inner_values"), i, item)
		add_value(outline_find_row(outline, item), item);
	json_array_foreach (field(report, "tensors"), i, item)
		add_tensor(outline, item);
	mark_divergence(outline, report);
	json_array_foreach (field(report, "findings"), i, item)
		mark_finding(outline, item);
	for (i = 0; i < outline->n_calls; i++)
		for (size_t r = 0; r < outline->calls[i].n_rows; r++)
			outline->calls[i].n_seen += outline->calls[i].rows[r].tensor != NULL;
}

void outline_deinit(struct outline *outline)
{
	for (size_t i = 0; i < outline->n_calls; i++) {
		for (size_t r = 0; r < outline->calls[i].n_rows; r++)
			free((void *)outline->calls[i].rows[r].values);
		free(outline->calls[i].rows);
	}
	free(outline->calls);
	json_decref(outline->positions);
	*outline = (struct outline){ 0 };
}

const json_t *row_evidence(const struct row *row)
{
	return row->misread ? row->misread : row->tensor;
}

bool row_diverges(const struct row *row)
{
	return row->role != ROLE_NONE || row->first_divergence || row->misread ||
	       field_integer(row->tensor, "out_of_tolerance", 0);
}

enum exit_status report_exit_status(const json_t *report, bool trouble, unsigned allowed)
{
	struct run_summary run = journal_summarise(report);
	run.open |= strcmp(field_string(report, "verdict"), verdict_name(VERDICT_UNKNOWN)) == 0;
	run.sound &= !trouble;
	return ledger_judge(run, allowed).status;
}
