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

static void breakpoint_list_deinit(struct breakpoint_list *list)
{
	foreach (item, *list)
		free(item->name);
	free(list->items);
	*list = (struct breakpoint_list){ 0 };
}

void breakpoints_init(struct breakpoints *breakpoints)
{
	*breakpoints = (struct breakpoints){ .filter = ~0U };
}

void breakpoints_deinit(struct breakpoints *breakpoints)
{
	foreach (file, breakpoints->files) {
		free(file->path);
		breakpoint_list_deinit(&file->lines);
	}
	free(breakpoints->files.items);
	breakpoint_list_deinit(&breakpoints->names);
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

// Each of the request's breakpoints gets an id. Its `key` is a line or a name, by this type.
static struct error *read_list(struct breakpoints *breakpoints, const json_t *arguments,
			       const char *key, json_type type, struct breakpoint_list *list_ret,
			       json_t **body_ret)
{
	const json_t *given = field(arguments, "breakpoints");
	if (given && !json_is_array(given))
		return error_format("\"breakpoints\" must be a list");
	struct breakpoint_list list = { 0 };
	auto_json json_t *verified = json_array();
	size_t i;
	json_t *item;
	json_array_foreach (given, i, item) {
		json_t *value = field(item, key);
		if (!value || json_typeof(value) != type) {
			breakpoint_list_deinit(&list);
			return error_format("a breakpoint lacks its \"%s\"", key);
		}
		int64_t id = ++breakpoints->last_id;
		*list_add(list) = (struct breakpoint){
			.id = id,
			.name = type == JSON_STRING ? xstrdup(json_string_value(value)) : NULL,
			.line = (int32_t)json_integer_value(value),
		};
		json_array_append_new(verified, json_pack("{s:I, s:b, s:O}", "id", (json_int_t)id,
							  "verified", true, key, value));
	}
	*list_ret = list;
	*body_ret = json_pack("{s:O}", "breakpoints", verified);
	return NULL;
}

static struct file_breakpoints *find_file(const struct breakpoints *breakpoints, const char *path)
{
	foreach (file, breakpoints->files)
		if (strcmp(file->path, path) == 0)
			return file;
	return NULL;
}

struct error *breakpoints_set_lines(struct breakpoints *breakpoints, const json_t *arguments,
				    int line_offset, json_t **ret)
{
	const char *path = field_string(field(arguments, "source"), "path");
	if (!*path)
		return error_format("a breakpoint's source needs a path");
	struct breakpoint_list list = { 0 };
	TRY(read_list(breakpoints, arguments, "line", JSON_INTEGER, &list, ret));
	foreach (item, list)
		item->line -= line_offset;
	auto_free char *resolved = source_resolved(path);
	struct file_breakpoints *file = find_file(breakpoints, resolved);
	if (!file) {
		file = list_add(breakpoints->files);
		file->path = take(resolved);
	}
	breakpoint_list_deinit(&file->lines);
	file->lines = list;
	return NULL;
}

struct error *breakpoints_set_names(struct breakpoints *breakpoints, const json_t *arguments,
				    json_t **ret)
{
	struct breakpoint_list list = { 0 };
	TRY(read_list(breakpoints, arguments, "name", JSON_STRING, &list, ret));
	breakpoint_list_deinit(&breakpoints->names);
	breakpoints->names = list;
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

static void reach(struct breakpoint *breakpoint, json_t *ids)
{
	breakpoint->reached = true;
	json_array_append_new(ids, json_integer(breakpoint->id));
}

static bool is_at(const struct walk *walk, struct source_line at, const char *path, int64_t line)
{
	return at.line == line && source_is_users(walk, at.file, path);
}

static bool lies_under(const struct walk *walk, const struct row *row, const char *path,
		       int64_t line)
{
	const struct call *call = walk->call;
	const struct op_origin *origin = walk_origin(walk, row->place);
	if (origin)
		foreach (frame, origin->stack)
			if (is_at(walk, (struct source_line){ frame->file, frame->line }, path,
				  line))
				return true;
	return is_at(walk, (struct source_line){ row->place->file, row->place->line }, path,
		     line) ||
	       (call && is_at(walk, (struct source_line){ call->file, call->line }, path, line));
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
	foreach (file, breakpoints->files)
		foreach (item, file->lines)
			if (lies_under(walk, walk_current(walk)->row, file->path, item->line) &&
			    !(next && lies_under(walk, next, file->path, item->line)))
				reach(item, ids);
}

struct breakpoint_list breakpoints_in_launch(const struct breakpoints *breakpoints,
					     const struct walk *walk, int64_t launch)
{
	auto_free char *path = breakpoints->files.count ? source_of_launch(walk, launch) : NULL;
	const struct file_breakpoints *file = path ? find_file(breakpoints, path) : NULL;
	return file ? file->lines : (struct breakpoint_list){ 0 };
}

static bool has_stop(const struct walk *walk, int64_t launch, int64_t op)
{
	for (size_t i = 0; i < walk->n_stops; i++)
		if (walk->stops[i].row && walk->stops[i].launch == launch &&
		    walk->stops[i].row->place->op_index == op)
			return true;
	return false;
}

// A generated line stops at the op that it belongs to, or else at the start of its kernel.
static void reach_generated_lines(struct breakpoint_list list, const struct walk *walk, json_t *ids,
				  size_t *line_ret)
{
	const struct stop *stop = walk_current(walk);
	struct listing listing;
	auto_error struct error *err = walk_listing(walk, stop->launch, &listing);
	foreach (item, list) {
		size_t line = (size_t)item->line;
		if (err || line - 1 >= listing.lines.count ||
		    (listing.call_line && line != listing.call_line))
			continue;
		int64_t op = listing.about[line - 1].op;
		if (stop->row ? op >= 0 && op == stop->row->place->op_index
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
	struct breakpoint_list generated = breakpoints_in_launch(breakpoints, walk, stop->launch);
	*line_ret = 0;
	if (generated.count)
		reach_generated_lines(generated, walk, ids, line_ret);
	if (stop->row)
		reach_python_lines(breakpoints, walk, ids);
	const struct kernel_file *kernel = walk_launch(walk, stop->launch);
	foreach (item, breakpoints->names)
		if (*item->name &&
		    (stop->row ? breakpoint_names_result(item->name, stop->row->place)
			       : breakpoint_names_kernel(item->name, kernel ? kernel->name : "")))
			reach(item, ids);
	return ids;
}

void breakpoints_begin_run(struct breakpoints *breakpoints)
{
	foreach (item, breakpoints->names)
		item->reached = false;
	foreach (file, breakpoints->files)
		foreach (item, file->lines)
			item->reached = false;
}

struct lines breakpoints_unreached(const struct breakpoints *breakpoints)
{
	struct lines unreached = { 0 };
	foreach (item, breakpoints->names)
		if (!item->reached)
			*list_add(unreached) = xstrdup(item->name);
	foreach (file, breakpoints->files)
		foreach (item, file->lines)
			if (!item->reached)
				*list_add(unreached) =
					xasprintf("line %lld", (long long)item->line);
	return unreached;
}
