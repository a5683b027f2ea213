#include "report/modules.h"

#include "report/words.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum {
	// Whatever lies deeper counts as part of the module at this depth.
	MOST_DEPTH = 32,
};

static const struct module_totals no_totals = { .max_abs = NAN, .own_error = NAN };

static int weight_of(const struct row *row)
{
	if (!row || row_mark(row) == ' ')
		return 0;
	if (row->role == ROLE_CULPRIT)
		return 4;
	return row->begins ? 3 : row->first_divergence ? 1 : 2;
}

void module_totals_add(struct module_totals *totals, const struct module_totals *more)
{
	totals->ops += more->ops;
	totals->max_abs = fmax(totals->max_abs, more->max_abs);
	totals->own_error = fmax(totals->own_error, more->own_error);
	if (weight_of(more->notable) > weight_of(totals->notable))
		totals->notable = more->notable;
}

// Takes over `path`.
static void add_module(struct modules *modules, char *path, size_t parent)
{
	const char *dot = strrchr(path, '.');
	*list_add(*modules) = (struct module){ path, dot ? dot + 1 : path, parent, .all = no_totals,
					       .own = no_totals };
}

static void add_row(struct modules *modules, struct map *positions, const struct row *row)
{
	const struct tensor_record *tensor = row->tensor;
	const struct module_totals totals = { 1, tensor ? tensor->max_abs : NAN,
					      tensor ? tensor->own_error : NAN, row };
	const char *path = row->place->module;
	size_t at = 0;
	size_t length = 0;
	module_totals_add(&modules->items[at].all, &totals);
	for (int depth = 0; path[length] && depth < MOST_DEPTH; depth++) {
		length += 1 + strcspn(path + length + 1, ".");
		auto_free char *prefix = xasprintf("%.*s", (int)length, path);
		if (map_get(positions, prefix) < 0) {
			map_set(positions, prefix, (int64_t)modules->count);
			list_add(modules->items[at].entries)->child = modules->count;
			add_module(modules, xstrdup(prefix), at);
		}
		at = (size_t)map_get(positions, prefix);
		module_totals_add(&modules->items[at].all, &totals);
	}
	module_totals_add(&modules->items[at].own, &totals);
	list_add(modules->items[at].entries)->row = row;
}

struct modules modules_of(const struct outline_call *call)
{
	struct modules modules = { 0 };
	auto_map struct map positions = { 0 };
	add_module(&modules, xstrdup(""), 0);
	for (size_t r = 0; r < call->n_rows; r++)
		add_row(&modules, &positions, &call->rows[r]);
	return modules;
}

void modules_deinit(struct modules *modules)
{
	foreach (module, *modules) {
		free(module->path);
		free(module->entries.items);
	}
	free(modules->items);
	*modules = (struct modules){ 0 };
}

bool module_is_numbered(const struct module *module)
{
	return *module->name && !module->name[strspn(module->name, "0123456789")];
}

bool module_begins_open(const struct modules *modules, const struct module *module)
{
	if (module->own.ops == module->all.ops)
		return module == modules->items;
	if (module->all.ops * 3 > modules->items[0].all.ops * 2)
		return true;
	for (const struct module *at = module; at != modules->items;
	     at = &modules->items[at->parent])
		if (module_is_numbered(at))
			return false;
	return module->all.notable;
}

char *module_note(const struct module *module, const struct module_totals *totals)
{
	const struct row *row = totals->notable;
	if (!row)
		return xstrdup("");
	const char *inside = row->place->module + strlen(module->path);
	inside += *inside == '.';
	auto_free char *words = xasprintf("%s: %s%s%s", row_role_in_words(row), row->place->op,
					  *inside ? " in " : "", inside);
	return text_printable(words);
}
