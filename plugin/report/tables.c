#include "report/tables.h"

#include "report/modules.h"
#include "report/print.h"
#include "report/words.h"
#include "util/buffer.h"
#include "util/text.h"

#include <string.h>
#include <sys/param.h>

enum {
	MOST_COLUMNS = 7,
	MOST_WIDTH = 60, // a longer cell pushes the rest of its own row along
	LEAST_ROWS = 2,
};

// A title that begins with '>' is that of a column of numbers. The last column has notes.
static const char *const op_titles[] = {
	">line", "op", "kernel", ">max |diff|", ">own error", ">out of tolerance", "", NULL
};
static const char *const module_titles[] = {
	"module", ">ops", ">max |diff|", ">own error", "", NULL
};

struct cells {
	char mark;
	char *text[MOST_COLUMNS];
};

struct table {
	struct cells *items;
	size_t count;
};

// Consumes `table`.
static void print_table(FILE *out, const char *const *titles, struct table table)
{
	int widths[MOST_COLUMNS] = { 0 };
	auto_buffer struct buffer line = { 0 };
	for (int c = 0; titles[c]; c++) {
		bool right = *titles[c] == '>';
		int width = (int)strlen(titles[c] + right);
		foreach (cells, table)
			width = MAX(width, (int)strnlen(cells->text[c], MOST_WIDTH));
		widths[c] = right ? width : -width;
		buffer_printf(&line, "  %*s", widths[c], titles[c] + right);
	}
	print_line(out, "  %s", line.data);
	foreach (cells, table) {
		buffer_drop(&line, line.length);
		for (int c = 0; titles[c]; c++) {
			buffer_printf(&line, "  %*s", widths[c], cells->text[c]);
			free(cells->text[c]);
		}
		print_line(out, " %c%s", cells->mark, line.data);
	}
	free(table.items);
}

static void print_heading(FILE *out, const struct outline_call *call, const char *note)
{
	auto_free char *heading = call_heading(call);
	print_line(out, "%s", "");
	print_line(out, "%s%s", heading, note);
}

static char *kernel_cell(const struct tensor_record *tensor)
{
	if (!tensor)
		return xstrdup("(not seen)");
	auto_free char *name = kernel_in_brief(tensor->kernel);
	bool is_output = tensor->kind == TENSOR_OUTPUT;
	if (!*name && tensor->held == HELD_FUSED)
		return xstrdup("(constant)");
	const char *nameless = is_output ? "(output)" : "(input)";
	return xasprintf("%s%s", *name ? name : nameless,
			 tensor->held == HELD_FUSED ? " fused" : "");
}

// `chosen` is NULL for all.
static void print_ops(FILE *out, const struct report *report, const struct outline_call *call,
		      const bool *chosen)
{
	struct table table = { 0 };
	for (size_t r = 0; r < call->n_rows; r++) {
		const struct row *row = &call->rows[r];
		const struct tensor_record *tensor = row->tensor;
		if (chosen && !chosen[r])
			continue;
		*list_add(table) = (struct cells){
			row_mark(row),
			{ line_in_words(row->place, report), op_in_words(row->place),
			  kernel_cell(tensor),
			  tensor ? error_in_words(tensor->max_abs) : xstrdup(""),
			  tensor ? error_in_words(tensor->own_error) : xstrdup(""),
			  wrong_in_words(tensor), notes_in_words(row) },
		};
	}
	auto_free char *note = chosen ? xasprintf("   %zu shown", table.count) : xstrdup("");
	print_heading(out, call, note);
	if (table.count)
		print_table(out, op_titles, table);
}

void tables_print_call(FILE *out, const struct report *report, const struct outline_call *call)
{
	print_ops(out, report, call, NULL);
}

// The marked rows, and then those next to them.
static void print_marked_ops(FILE *out, const struct report *report,
			     const struct outline_call *call, size_t room)
{
	auto_free bool *chosen = xcalloc(call->n_rows, sizeof(*chosen));
	size_t count = 0;
	static const int offsets[] = { 0, -1, 1, -2, 2 };
	for (size_t o = 0; o < ARRAY_SIZE(offsets); o++) {
		for (size_t r = 0; r < call->n_rows && count < room; r++) {
			size_t at = r + (size_t)offsets[o];
			if (row_mark(&call->rows[r]) != ' ' && at < call->n_rows && !chosen[at]) {
				chosen[at] = true;
				count++;
			}
		}
	}
	if (count)
		print_ops(out, report, call, chosen);
}

// One row: a module, or its own ops, or several modules from `first` to `last`.
struct span {
	const struct module *first;
	const struct module *last;
	int64_t modules;
	bool own;
	bool mixed; // they are not the layers of one list
	struct module_totals totals;
};

struct spans {
	struct span *items;
	size_t count;
};

// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited
static void add_spans(struct spans *spans, const struct modules *modules,
		      const struct module *module)
{
	if (!module_begins_open(modules, module)) {
		*list_add(*spans) = (struct span){ module, module, 1, .totals = module->all };
		return;
	}
	bool has_own = false;
	foreach (entry, module->entries) {
		if (!entry->row)
			add_spans(spans, modules, &modules->items[entry->child]);
		else if (!has_own)
			*list_add(*spans) =
				(struct span){ module, module, 1, true, .totals = module->own };
		has_own |= entry->row != NULL;
	}
}

static bool are_like_layers(const struct span *a, const struct span *b)
{
	auto_free char *one = module_note(a->first, &a->totals);
	auto_free char *other = module_note(b->first, &b->totals);
	return !a->own && !b->own && module_is_numbered(a->last) && module_is_numbered(b->first) &&
	       a->last->parent == b->first->parent && strcmp(one, other) == 0;
}

// Each way of folding loses more than the one before it.
enum fold {
	FOLD_LAYERS,
	FOLD_UNMARKED,
	FOLD_ANY,
};

// From the end, so that the first rows stay apart.
static void fold_spans(struct spans *spans, size_t room, enum fold fold)
{
	for (size_t i = spans->count - 1; i > 0 && (fold == FOLD_LAYERS || spans->count > room);
	     i--) {
		struct span *span = &spans->items[i - 1];
		const struct span *next = &spans->items[i];
		bool unmarked = !span->totals.notable && !next->totals.notable;
		if (fold == FOLD_LAYERS ? !are_like_layers(span, next)
					: fold == FOLD_UNMARKED && !unmarked)
			continue;
		span->last = next->last;
		span->modules += next->modules;
		span->mixed = fold != FOLD_LAYERS;
		module_totals_add(&span->totals, &next->totals);
		list_remove(*spans, i);
	}
}

static char *span_in_words(const struct span *span)
{
	const char *path = span->first->path;
	auto_free char *words = NULL;
	if (span->mixed)
		words = xasprintf("%s and %s more", *path ? path : "(no module)",
				  text_count(span->modules - 1).text);
	else if (span->modules > 1)
		words = xasprintf("%s-%s", path, span->last->name);
	else if (span->own)
		words = *path ? xasprintf("%s (itself)", path) : xstrdup("(no module)");
	return text_printable(words ? words : path);
}

static void print_modules(FILE *out, const struct outline_call *call, const struct modules *modules,
			  size_t room)
{
	struct spans spans = { 0 };
	add_spans(&spans, modules, modules->items);
	for (unsigned fold = FOLD_LAYERS; fold <= FOLD_ANY && spans.count > room; fold++)
		fold_spans(&spans, room, fold);
	struct table table = { 0 };
	foreach (span, spans) {
		const struct module_totals *totals = &span->totals;
		*list_add(table) = (struct cells){
			(char)(totals->notable ? row_mark(totals->notable) : ' '),
			{ span_in_words(span), xstrdup(text_count(totals->ops).text),
			  error_in_words(totals->max_abs), error_in_words(totals->own_error),
			  module_note(span->mixed ? modules->items : span->first, totals) },
		};
	}
	free(spans.items);
	print_heading(out, call, "");
	print_table(out, module_titles, table);
}

void tables_print_call_within(FILE *out, const struct report *report,
			      const struct outline_call *call, int lines)
{
	size_t room = (size_t)MAX(lines - TABLE_FRAME, 0);
	auto_modules struct modules modules = modules_of(call);
	const struct module *root = modules.items;
	if (room && call->n_rows <= room)
		tables_print_call(out, report, call);
	else if (room >= LEAST_ROWS && root->own.ops * 2 < root->all.ops)
		print_modules(out, call, &modules, room);
	else if (room >= LEAST_ROWS)
		print_marked_ops(out, report, call, room);
}
