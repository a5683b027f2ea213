#include "outline_lines.h"

#include "util/alloc.h"

#include <stdio.h>
#include <string.h>

void outline_lines_deinit(struct outline_lines *lines)
{
	free(lines->items);
	json_decref(lines->toggled);
}

struct line_key line_key(const struct line *line)
{
	const json_t *call = line->call->call;
	int64_t own = 0;
	if (line->kind == LINE_VALUE)
		own = field_integer(line->tensor, "id", -1);
	else if (line->kind != LINE_CALL)
		own = field_integer(line->row->place, "op_index", -1);
	struct line_key key;
	snprintf(key.text, sizeof(key.text), "%c %lld %lld", "ckov"[line->kind],
		 (long long)field_integer(call, "id", -1), (long long)own);
	return key;
}

int64_t outline_lines_find(const struct outline_lines *lines, const char *key)
{
	for (size_t i = 0; i < lines->count; i++)
		if ("ckov"[lines->items[i].kind] == *key &&
		    strcmp(line_key(&lines->items[i]).text, key) == 0)
			return (int64_t)i;
	return -1;
}

void outline_lines_toggle(struct outline_lines *lines, const struct line *line)
{
	if (!lines->toggled)
		lines->toggled = json_object();
	if (json_object_del(lines->toggled, line_key(line).text) < 0)
		json_object_set_new(lines->toggled, line_key(line).text, json_true());
}

void outline_lines_unfold(struct outline_lines *lines)
{
	const char *key;
	json_t *value;
	void *next;
	json_object_foreach_safe(lines->toggled, next, key, value) if (*key != 'o')
		json_object_del(lines->toggled, key);
}

// Headings begin open, and ops closed. Returns whether it is open.
static bool add(struct outline_lines *lines, struct line line)
{
	bool toggled =
		json_object_size(lines->toggled) && field(lines->toggled, line_key(&line).text);
	line.open = (line.kind < LINE_OP) != toggled;
	*append(lines->items, lines->count) = line;
	return line.open;
}

static void add_op(struct outline_lines *lines, const struct outline_call *call,
		   const struct row *row, size_t parent)
{
	size_t own = lines->count;
	if (!add(lines, (struct line){ LINE_OP, call, row, row_evidence(row), .parent = parent }))
		return;
	for (size_t i = 0; i < row->n_values; i++)
		add(lines, (struct line){ LINE_VALUE, call, row, row->values[i], .parent = own });
}

static void add_call(struct outline_lines *lines, const struct outline_call *call)
{
	size_t heading = lines->count;
	const struct row *first = call->n_rows ? call->rows : NULL;
	bool open =
		add(lines, (struct line){ LINE_CALL, call, first,
					  call->n_rows ? first->tensor : NULL, .parent = heading });
	bool any = false;
	bool kernel_open = true;
	size_t parent = heading;
	int64_t launch = -2;
	for (size_t r = 0; r < call->n_rows; r++) {
		const struct row *row = &call->rows[r];
		if (lines->only_diverging && !row_diverges(row))
			continue;
		any = true;
		// An op that was not seen stays with the one before it.
		if (open && row->tensor && field_integer(row->tensor, "launch", -1) != launch) {
			launch = field_integer(row->tensor, "launch", -1);
			parent = lines->count;
			kernel_open = add(lines, (struct line){ LINE_KERNEL, call, row, row->tensor,
								.parent = heading });
		}
		if (open && kernel_open)
			add_op(lines, call, row, parent);
	}
	if (lines->only_diverging && !any)
		lines->count = heading;
}

void outline_lines_build(struct outline_lines *lines, const struct outline *outline)
{
	free(take(lines->items));
	lines->count = 0;
	for (size_t i = 0; i < outline->n_calls; i++)
		add_call(lines, &outline->calls[i]);
}
