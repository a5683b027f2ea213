// The modules of one call, as lines that open into their children and their ops.
#pragma once

#include "draw.h"
#include "report/modules.h"

// A module; or one of its own ops, if `row` is set.
struct tree_line {
	const struct module *module;
	const struct row *row;
	int depth;
	bool open;
	size_t parent; // the line of the module that it is in
};

// A zeroed one is empty. It borrows from an outline, but what is open outlasts that.
struct module_tree {
	struct modules modules;
	LIST(struct tree_line) lines;
	struct map toggled; // the paths of the modules that are not as they began
};

void module_tree_deinit(struct module_tree *tree);
// `call` may be NULL.
void module_tree_build(struct module_tree *tree, const struct outline_call *call);
// Takes effect at the next build.
void module_tree_toggle(struct module_tree *tree, const struct module *module);
// The op that a line stands for, or the one inside it that the report names. It may be NULL.
const struct row *module_tree_row(const struct tree_line *line);
// The line that shows most nearly what the report names, or else the first.
size_t module_tree_notable(const struct module_tree *tree);

void module_tree_draw_titles(struct pen pen);
void module_tree_draw_line(const struct tree_line *line, const struct report *report,
			   struct pen pen);
