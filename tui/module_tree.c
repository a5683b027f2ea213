#include "module_tree.h"

#include "report/words.h"
#include "util/text.h"

#include <math.h>
#include <sys/param.h>

enum {
	OPS_WIDTH = 6,
	ERROR_WIDTH = 10,
	MOST_NAME_WIDTH = 44,
};

void module_tree_deinit(struct module_tree *tree)
{
	modules_deinit(&tree->modules);
	free(tree->lines.items);
	map_deinit(&tree->toggled);
}

// A module's children come before its own ops, which may be many.
// NOLINTNEXTLINE(misc-no-recursion): the tree's depth is limited
static void add_inside(struct module_tree *tree, const struct module *module, int depth,
		       size_t parent)
{
	foreach (entry, module->entries) {
		const struct module *child = &tree->modules.items[entry->child];
		if (entry->row)
			continue;
		bool open = module_begins_open(&tree->modules, child) !=
			    (map_get(&tree->toggled, child->path) >= 0);
		size_t own = tree->lines.count;
		*list_add(tree->lines) =
			(struct tree_line){ child, NULL, depth, open, depth ? parent : own };
		if (open)
			add_inside(tree, child, depth + 1, own);
	}
	foreach (entry, module->entries) {
		size_t own = tree->lines.count;
		if (entry->row)
			*list_add(tree->lines) = (struct tree_line){ module, entry->row, depth,
								     false, depth ? parent : own };
	}
}

void module_tree_build(struct module_tree *tree, const struct outline_call *call)
{
	modules_deinit(&tree->modules);
	free(take(tree->lines.items));
	tree->lines.count = 0;
	if (!call)
		return;
	tree->modules = modules_of(call);
	add_inside(tree, tree->modules.items, 0, 0);
}

void module_tree_toggle(struct module_tree *tree, const struct module *module)
{
	if (!map_add(&tree->toggled, module->path))
		map_remove(&tree->toggled, module->path);
}

const struct row *module_tree_row(const struct tree_line *line)
{
	return line->row ? line->row : line->module->all.notable;
}

size_t module_tree_notable(const struct module_tree *tree)
{
	const struct row *notable = tree->modules.count ? tree->modules.items[0].all.notable : NULL;
	for (size_t i = tree->lines.count; notable && i-- > 0;)
		if (module_tree_row(&tree->lines.items[i]) == notable)
			return i;
	return 0;
}

static int name_width(struct pen pen)
{
	return MIN((pen.end - pen.x) * 3 / 10, MOST_NAME_WIDTH);
}

void module_tree_draw_titles(struct pen pen)
{
	pen_field(&pen, STYLE_FAINT, -name_width(pen) - 4, "    module or op");
	pen_field(&pen, STYLE_FAINT, OPS_WIDTH, "ops");
	pen_field(&pen, STYLE_FAINT, ERROR_WIDTH, "max diff");
	pen_field(&pen, STYLE_FAINT, ERROR_WIDTH, "own error");
}

static char *note_of(const struct tree_line *line, const struct report *report)
{
	if (!line->row)
		return line->open ? xstrdup("") : module_note(line->module, &line->module->all);
	auto_free char *notes = notes_in_words(line->row);
	auto_free char *where = line_in_words(line->row->place, report);
	bool is_number = *where >= '0' && *where <= '9';
	return xasprintf("%s%s%s%s", notes, *notes ? "; " : "", is_number ? "line " : "", where);
}

void module_tree_draw_line(const struct tree_line *line, const struct report *report,
			   struct pen pen)
{
	const struct row *row = line->open ? NULL : module_tree_row(line);
	char mark = (char)(row ? row_mark(row) : ' ');
	enum style style = mark == ' ' ? STYLE_PLAIN : STYLE_SOURCE;
	if (row && (row->role == ROLE_CULPRIT || row->first_divergence || row->begins))
		style = STYLE_WRONG;
	int width = name_width(pen);
	int indent = MIN(line->depth, width / 2);
	const char *fold = line->row ? " " : glyph(line->open ? GLYPH_OPEN : GLYPH_CLOSED);
	pen_printf(&pen, style, " %c%*s", mark, indent, "");
	pen_printf(&pen, STYLE_FAINT, "%s ", fold);
	pen_field(&pen, style, indent - width,
		  line->row ? line->row->place->op : line->module->name);

	const struct module_totals *totals = &line->module->all;
	const struct tensor_record *tensor = line->row ? line->row->tensor : NULL;
	auto_free char *difference = error_in_words(!line->row ? totals->max_abs
						    : tensor   ? tensor->max_abs
							       : NAN);
	auto_free char *own = error_in_words(!line->row ? totals->own_error
					     : tensor	? tensor->own_error
							: NAN);
	auto_free char *note = note_of(line, report);
	pen_field(&pen, STYLE_PLAIN, OPS_WIDTH, line->row ? "" : text_count(totals->ops).text);
	pen_field(&pen, STYLE_PLAIN, ERROR_WIDTH, difference);
	pen_field(&pen, STYLE_PLAIN, ERROR_WIDTH, own);
	pen_put(&pen, STYLE_PLAIN, "  ");
	pen_finish(&pen, mark == ' ' ? STYLE_FAINT : style, note);
}
