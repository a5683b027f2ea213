#include "dap/breakpoints.h"

#include "dap/sources.h"
#include "session/pauses.h"

#include <string.h>

static const char *const meanings[] = {
	[VERDICT_CRASH] = "A kernel killed the process, or faulted on the device",
	[VERDICT_MISCOMPILE] = "An op gave a wrong result from right inputs",
	[VERDICT_UNKNOWN] = "Something diverges, and no op could be named",
	[VERDICT_RNG] = "The two sides drew different random numbers",
	[VERDICT_PRECISION] = "A kernel skips or adds a rounding to float16 or bfloat16",
	[VERDICT_ROUNDING] = "The model amplifies rounding",
};

void breakpoints_init(struct breakpoints *breakpoints)
{
	*breakpoints = (struct breakpoints){ json_object(), json_array(), ~0U, 0 };
}

void breakpoints_deinit(struct breakpoints *breakpoints)
{
	json_decref(breakpoints->lines);
	json_decref(breakpoints->names);
}

json_t *breakpoints_filters(void)
{
	json_t *filters = json_array();
	for (enum verdict verdict = 0; verdict < VERDICT_NONE; verdict++)
		json_array_append_new(filters, json_pack("{s:s, s:s, s:s, s:b}", "filter",
							 verdict_name(verdict), "label",
							 verdict_name(verdict), "description",
							 meanings[verdict], "default", true));
	return filters;
}

// Each item gets an id, and keeps its `key`, which must be of this type.
static struct error *read_list(struct breakpoints *breakpoints, const json_t *list, const char *key,
			       json_type type, json_t **ret)
{
	if (list && !json_is_array(list))
		return error_format("\"breakpoints\" must be a list");
	auto_json json_t *kept = json_array();
	size_t i;
	json_t *item;
	json_array_foreach (list, i, item) {
		json_t *value = field(item, key);
		if (!value || json_typeof(value) != type)
			return error_format("a breakpoint lacks its \"%s\"", key);
		json_array_append_new(kept, json_pack("{s:I, s:b, s:O}", "id",
						      (json_int_t)++breakpoints->last_id,
						      "verified", true, key, value));
	}
	*ret = take(kept);
	return NULL;
}

struct error *breakpoints_set_lines(struct breakpoints *breakpoints, const json_t *arguments,
				    int line_offset, json_t **ret)
{
	const char *path = field_string(field(arguments, "source"), "path");
	if (!*path)
		return error_format("a breakpoint's source needs a path");
	auto_json json_t *list = NULL;
	TRY(read_list(breakpoints, field(arguments, "breakpoints"), "line", JSON_INTEGER, &list));
	*ret = json_pack("{s:o}", "breakpoints", json_deep_copy(list));
	size_t i;
	json_t *item;
	json_array_foreach (list, i, item)
		json_object_set_new(item, "line",
				    json_integer((int32_t)field_integer(item, "line", 0) -
						 (int64_t)line_offset));
	auto_free char *resolved = source_resolved(path);
	json_object_set_nocheck(breakpoints->lines, resolved, list);
	return NULL;
}

struct error *breakpoints_set_names(struct breakpoints *breakpoints, const json_t *arguments,
				    json_t **ret)
{
	json_t *list = NULL;
	TRY(read_list(breakpoints, field(arguments, "breakpoints"), "name", JSON_STRING, &list));
	json_decref(breakpoints->names);
	breakpoints->names = list;
	*ret = json_pack("{s:o}", "breakpoints", json_deep_copy(list));
	return NULL;
}

struct error *breakpoints_set_filter(struct breakpoints *breakpoints, const json_t *arguments)
{
	unsigned filter = 0;
	size_t i;
	json_t *name;
	json_array_foreach (field(arguments, "filters"), i, name) {
		enum verdict verdict;
		if (!json_is_string(name) || !verdict_parse(json_string_value(name), &verdict))
			return error_format("each filter must be a verdict");
		filter |= 1U << verdict;
	}
	breakpoints->filter = filter;
	return NULL;
}

static void reach(json_t *breakpoint, json_t *ids)
{
	json_object_set_new(breakpoint, "reached", json_true());
	json_array_append(ids, field(breakpoint, "id"));
}

static bool is_at(const struct walk *walk, const json_t *frame, const char *path, int64_t line)
{
	return field_integer(frame, "line", -1) == line &&
	       source_is_users(walk, field_string(frame, "file"), path);
}

static bool lies_under(const struct walk *walk, const struct row *row, const char *path,
		       int64_t line)
{
	bool under = is_at(walk, row->place, path, line) || is_at(walk, walk->call, path, line);
	size_t i;
	json_t *frame;
	json_array_foreach (field(walk_origin(walk, row->place), "stack"), i, frame)
		under = under || is_at(walk, frame, path, line);
	return under;
}

static const struct row *next_row(const struct walk *walk)
{
	for (size_t i = walk->passed; i < walk->n_stops; i++)
		if (walk->stops[i].row)
			return walk->stops[i].row;
	return NULL;
}

// A line stops once, at the last op under it, whose result is the line's.
static void reach_python_lines(struct breakpoints *breakpoints, const struct walk *walk,
			       json_t *ids)
{
	const struct row *next = next_row(walk);
	const char *path;
	json_t *list;
	json_object_foreach (breakpoints->lines, path, list) {
		size_t i;
		json_t *item;
		json_array_foreach (list, i, item) {
			int64_t line = field_integer(item, "line", 0);
			if (lies_under(walk, walk_current(walk)->row, path, line) &&
			    !(next && lies_under(walk, next, path, line)))
				reach(item, ids);
		}
	}
}

const json_t *breakpoints_in_launch(const struct breakpoints *breakpoints, const struct walk *walk,
				    int64_t launch)
{
	auto_free char *path =
		json_object_size(breakpoints->lines) ? source_of_launch(walk, launch) : NULL;
	return path ? field(breakpoints->lines, path) : NULL;
}

static bool has_stop(const struct walk *walk, int64_t launch, int64_t op)
{
	for (size_t i = 0; i < walk->n_stops; i++)
		if (walk->stops[i].row && walk->stops[i].launch == launch &&
		    field_integer(walk->stops[i].row->place, "op_index", -1) == op)
			return true;
	return false;
}

// A generated line stops at the op that it belongs to, or else at the start of its kernel.
static void reach_generated_lines(const json_t *list, const struct walk *walk, json_t *ids,
				  size_t *line_ret)
{
	const struct stop *stop = walk_current(walk);
	struct listing listing;
	auto_error struct error *err = walk_listing(walk, stop->launch, &listing);
	size_t i;
	json_t *item;
	json_array_foreach (err ? NULL : list, i, item) {
		size_t line = (size_t)field_integer(item, "line", 0);
		if (line - 1 >= listing.lines.count ||
		    (listing.call_line && line != listing.call_line))
			continue;
		int64_t op = listing.about[line - 1].op;
		if (stop->row ? op == field_integer(stop->row->place, "op_index", -2)
			      : !has_stop(walk, stop->launch, op)) {
			reach(item, ids);
			*line_ret = *line_ret ? *line_ret : line;
		}
	}
	listing_deinit(&listing);
}

json_t *breakpoints_reached(struct breakpoints *breakpoints, const struct walk *walk,
			    size_t *line_ret)
{
	const struct stop *stop = walk_current(walk);
	json_t *ids = json_array();
	const json_t *generated = breakpoints_in_launch(breakpoints, walk, stop->launch);
	*line_ret = 0;
	if (json_array_size(generated))
		reach_generated_lines(generated, walk, ids, line_ret);
	if (stop->row)
		reach_python_lines(breakpoints, walk, ids);
	const char *kernel = field_string(walk_launch(walk, stop->launch), "name");
	size_t i;
	json_t *item;
	json_array_foreach (breakpoints->names, i, item) {
		const char *name = field_string(item, "name");
		if (*name && (stop->row ? breakpoint_names_result(name, stop->row->place)
					: breakpoint_names_kernel(name, kernel)))
			reach(item, ids);
	}
	return ids;
}

static json_t *all_of(const struct breakpoints *breakpoints)
{
	json_t *all = json_copy(breakpoints->names);
	const char *path;
	json_t *list;
	json_object_foreach (breakpoints->lines, path, list)
		json_array_extend(all, list);
	return all;
}

void breakpoints_begin_run(struct breakpoints *breakpoints)
{
	auto_json json_t *all = all_of(breakpoints);
	for (size_t i = 0; i < json_array_size(all); i++)
		json_object_del(json_array_get(all, i), "reached");
}

json_t *breakpoints_unreached(const struct breakpoints *breakpoints)
{
	json_t *all = all_of(breakpoints);
	for (size_t i = json_array_size(all); i-- > 0;)
		if (field_flag(json_array_get(all, i), "reached"))
			json_array_remove(all, i);
	return all;
}
