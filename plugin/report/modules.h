// Arranges the ops of one call as a tree of the user's modules.
#pragma once

#include "report/outline.h"

// Some ops, summed up.
struct module_totals {
	int64_t ops;
	double max_abs; // NaN if none was seen
	double own_error;
	const struct row *notable; // the one that the report makes most of; or NULL
};

// What a module runs: one of its own ops, or else a child.
struct module_entry {
	const struct row *row;
	size_t child;
};

struct module {
	char *path;	  // empty for the root
	const char *name; // the end of `path`
	size_t parent;
	LIST(struct module_entry) entries; // in the order that they first run
	struct module_totals all;
	struct module_totals own; // without its children
};

// The root is first. It borrows from the outline.
struct modules {
	struct module *items;
	size_t count;
};

struct modules modules_of(const struct outline_call *call);
void modules_deinit(struct modules *modules);
#define auto_modules __attribute__((cleanup(modules_deinit)))

void module_totals_add(struct module_totals *totals, const struct module_totals *more);
bool module_is_numbered(const struct module *module);
// Whether its children say more than it does: it holds most of the call, or is on the way to the
// layer that the report names.
bool module_begins_open(const struct modules *modules, const struct module *module);
// "culprit: relu in mlp.act", with the path from `module` on. It may be empty. The caller frees it.
char *module_note(const struct module *module, const struct module_totals *totals);
