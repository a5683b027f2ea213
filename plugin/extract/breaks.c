#include "extract/breaks.h"

#include "extract/writer.h"
#include "util/path.h"

#include <string.h>

enum {
	MOST_CLASSES = 3,
};

// Rounding is mended where it arises, not where it grows.
static const struct place *op_to_leave(const struct finding *finding)
{
	const struct source *source = list_at(finding->sources, 0);
	return source && finding->fault == FAULT_AMPLIFIED ? &source->place : finding->culprit;
}

// An op in a stock module has the line that called the module.
static bool is_in_library(const struct recipe *recipe, const struct place *place,
			  const struct node *node)
{
	const int64_t *innermost = list_at(node->modules, node->modules.count - 1);
	return path_is_in_library(place->file) ||
	       (innermost && recipe->classes.items[*innermost].library);
}

static bool lies_in(const struct node *node, int64_t class)
{
	foreach (own, node->modules)
		if (*own == class)
			return true;
	return false;
}

static size_t count_ops(const struct excerpt *whole, bool *nodes)
{
	for (size_t n = 0; n < whole->recipe->n_nodes; n++)
		nodes[n] &= whole->ops[n];
	return excerpt_count_ops(&(struct excerpt){ .recipe = whole->recipe, .ops = nodes });
}

// An edit to a line reaches the op each time that the line runs.
static void add_op(struct graph_breaks *breaks, const struct excerpt *whole, struct graph_break one,
		   const struct node *node)
{
	const struct recipe *recipe = whole->recipe;
	auto_free bool *repeats = recipe_repeats(recipe, one.place);
	for (size_t n = 0; n < recipe->n_nodes; n++)
		if (repeats[n] && (recipe->nodes[n].statement || recipe->nodes[n].unbreakable))
			return;
	auto_free char *line = writer_left_to_eager(whole, node);
	one.line = arena_text(recipe->arena, line);
	one.nodes = arena_copy(recipe->arena, repeats, recipe->n_nodes, sizeof(bool));
	one.ops = count_ops(whole, one.nodes);
	breaks->items[breaks->count++] = one;
}

// Those that leave the fewest ops uncompiled come first. One that leaves them all is no workaround.
static void add_modules(struct graph_breaks *breaks, const struct excerpt *whole,
			struct graph_break one, const struct node *node)
{
	const struct recipe *recipe = whole->recipe;
	size_t first = breaks->count;
	for (size_t depth = node->modules.count; depth-- > 0;) {
		int64_t class = node->modules.items[depth];
		one.module = &recipe->classes.items[class];
		one.line = one.module->line;
		one.nodes = arena_alloc(recipe->arena, recipe->n_nodes, sizeof(bool));
		for (size_t n = 0; n < recipe->n_nodes; n++)
			one.nodes[n] = lies_in(&recipe->nodes[n], class);
		one.ops = count_ops(whole, one.nodes);
		bool is_useless = one.module->unbreakable || one.ops == excerpt_count_ops(whole);
		for (size_t i = first; i < breaks->count; i++)
			is_useless |= !memcmp(breaks->items[i].nodes, one.nodes, recipe->n_nodes);
		if (is_useless)
			continue;
		size_t at = breaks->count++;
		for (; at > first && breaks->items[at - 1].ops > one.ops; at--)
			breaks->items[at] = breaks->items[at - 1];
		breaks->items[at] = one;
	}
	if (breaks->count > first + MOST_CLASSES)
		breaks->count = first + MOST_CLASSES;
}

struct graph_breaks breaks_for(const struct excerpt *whole)
{
	const struct recipe *recipe = whole->recipe;
	struct graph_breaks breaks = { 0 };
	struct graph_break one = { .place = op_to_leave(recipe->finding) };
	size_t n = recipe_find(recipe, one.place);
	if (n == recipe->n_nodes || !whole->ops[n])
		return breaks;
	const struct node *node = &recipe->nodes[n];
	one.in_library = is_in_library(recipe, one.place, node);
	arena_list(recipe->arena, breaks, node->modules.count + 1);
	if (!one.in_library)
		add_op(&breaks, whole, one, node);
	add_modules(&breaks, whole, one, node);
	if (one.in_library)
		add_op(&breaks, whole, one, node);
	return breaks;
}
