#include "report/rows.h"

#include "util/alloc.h"

#include <string.h>

struct rows {
	const json_t *call;
	struct row *items;
	size_t count;
	json_t *by_op; // the position of each op's row
};

static bool is_in_call(const json_t *item, const json_t *call)
{
	return json_equal(field(item, "graph"), field(call, "graph")) &&
	       json_equal(field(item, "call"), field(call, "call")) &&
	       json_equal(field(item, "phase"), field(call, "phase"));
}

// The row of a place's op. If `add` is set, one is made where there is none.
static struct row *row_at(struct rows *rows, const json_t *place, bool add)
{
	if (!is_in_call(place, rows->call))
		return NULL;
	auto_free char *key = xasprintf("%lld", (long long)field_integer(place, "op_index", -1));
	int64_t at = field_integer(rows->by_op, key, -1);
	if (at >= 0)
		return &rows->items[at];
	if (!add)
		return NULL;
	json_object_set_new(rows->by_op, key, json_integer((json_int_t)rows->count));
	struct row *row = append(rows->items, rows->count);
	row->place = place;
	return row;
}

static bool is_worse(const json_t *tensor, const json_t *than)
{
	int64_t count = field_integer(tensor, "out_of_tolerance", 0);
	int64_t other = field_integer(than, "out_of_tolerance", 0);
	if (!than || count != other)
		return !than || count > other;
	return field_number(tensor, "max_abs") > field_number(than, "max_abs");
}

static void add_tensor(struct rows *rows, const json_t *tensor)
{
	const char *kind = field_string(tensor, "kind");
	if (field_flag(tensor, "misread")) {
		struct row *reader = row_at(rows, field(tensor, "read_by"), true);
		if (reader && !reader->misread)
			reader->misread = tensor;
	}
	if (strcmp(kind, "read") == 0)
		return;
	struct row *row = row_at(rows, tensor, true);
	// The script's own copy of an output says less than a sighting in a kernel.
	if (row && is_worse(tensor, row->tensor) &&
	    !(row->tensor && strcmp(kind, "output") == 0 &&
	      field_integer(row->tensor, "out_of_tolerance", 0)))
		row->tensor = tensor;
}

static void give_role(struct rows *rows, const json_t *place, const char *role)
{
	struct row *row = row_at(rows, place, false);
	if (row && !row->role)
		row->role = role;
}

static void mark_finding(struct rows *rows, const json_t *finding)
{
	const char *verdict = field_string(finding, "verdict");
	bool amplifies = strcmp(verdict, "rounding") == 0 || strcmp(verdict, "precision") == 0;
	const char *role = strcmp(verdict, "rng") == 0 ? "random" : "culprit";
	give_role(rows, field(finding, "culprit"), amplifies ? "amplifier" : role);
	size_t i;
	json_t *source;
	json_array_foreach (field(finding, "sources"), i, source)
		give_role(rows, source, i == 0 ? "main source" : "source");
}

static void mark_divergence(struct rows *rows, const json_t *owner)
{
	struct row *row = row_at(rows, field(owner, "first_divergence"), false);
	if (row)
		row->first_divergence = true;
}

struct row *rows_of_call(const json_t *report, const json_t *call, size_t *count_ret)
{
	auto_json json_t *by_op = json_object();
	struct rows rows = { .call = call, .by_op = by_op };
	size_t i;
	json_t *item;
	json_array_foreach (field(call, "ops"), i, item)
		row_at(&rows, item, true);
	json_array_foreach (field(report, "tensors"), i, item)
		add_tensor(&rows, item);
	mark_divergence(&rows, report);
	json_array_foreach (field(report, "findings"), i, item) {
		mark_finding(&rows, item);
		mark_divergence(&rows, item);
	}
	*count_ret = rows.count;
	return rows.items;
}
