#include "outline_lines.h"

#include "util/alloc.h"

#include <stdio.h>
#include <string.h>

void outline_lines_deinit(struct outline_lines *lines)
{
	free(lines->items);
	map_deinit(&lines->closed_headings);
	map_deinit(&lines->open_ops);
}

struct line_key line_key(const struct line *line)
{
	int64_t own = 0;
	if (line->kind == LINE_VALUE)
		own = line->tensor->id;
	else if (line->kind != LINE_CALL)
		own = line->row->place->op_index;
	struct line_key key;
	snprintf(key.text, sizeof(key.text), "%c %lld %lld", "ckov"[line->kind],
		 (long long)line -> call -> call -> id, (long long)own);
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

static struct map *toggled_like(struct outline_lines *lines, const struct line *line)
{
	return line->kind < LINE_OP ? &lines->closed_headings : &lines->open_ops;
}

void outline_lines_toggle(struct outline_lines *lines, const struct line *line)
{
	struct map *toggled = toggled_like(lines, line);
	if (!map_add(toggled, line_key(line).text))
		map_remove(toggled, line_key(line).text);
}

void outline_lines_unfold(struct outline_lines *lines)
{
	map_deinit(&lines->closed_headings);
}

// Returns whether it is open.
static bool add(struct outline_lines *lines, struct line line)
{
	const struct map *keys = toggled_like(lines, &line);
	bool toggled = map_count(keys) && map_get(keys, line_key(&line).text) >= 0;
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
	for (size_t i = 0; i < row->values.count; i++)
		add(lines,
		    (struct line){ LINE_VALUE, call, row, row->values.items[i], .parent = own });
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
		if (open && row->tensor && row->tensor->launch != launch) {
			launch = row->tensor->launch;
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
