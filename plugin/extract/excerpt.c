#include "extract/excerpt.h"

#include <string.h>

static bool *no_nodes(const struct recipe *recipe)
{
	return xcalloc(recipe->n_nodes, sizeof(bool));
}

static bool *copy_of(const bool *flags, size_t count)
{
	return memcpy(xcalloc(count, sizeof(bool)), flags, count * sizeof(bool));
}

// Such a value, a tuple of tensors for one, cannot be an input or an output.
static bool is_opaque(const struct node *node)
{
	return !node->tensor && !*node->literal;
}

static void close_up(struct excerpt *excerpt)
{
	const struct recipe *recipe = excerpt->recipe;
	auto_free bool *read = no_nodes(recipe);
	for (size_t n = recipe->n_nodes; n-- > 0;) {
		const struct node *node = &recipe->nodes[n];
		excerpt->ops[n] |= read[n] && is_opaque(node) && node_has_code(node);
		for (size_t i = 0; excerpt->ops[n] && i < node->n_inputs; i++)
			read[node->inputs[i]] = true;
	}
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		const struct node *node = &recipe->nodes[n];
		for (size_t i = 0; i < node->n_inputs; i++) {
			size_t input = node->inputs[i];
			excerpt->ops[n] |= excerpt->ops[input] && !read[input] &&
					   is_opaque(&recipe->nodes[input]);
		}
	}
}

void excerpt_init(struct excerpt *excerpt, const struct recipe *recipe)
{
	*excerpt = (struct excerpt){ recipe, no_nodes(recipe),
				     xcalloc(recipe->n_settings, sizeof(bool)), false };
	memset(excerpt->settings, true, recipe->n_settings);
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		const struct node *node = &recipe->nodes[n];
		excerpt->ops[n] = node_has_code(node) && (node->at_fault || node->is_state);
	}
	close_up(excerpt);
}

void excerpt_init_whole(struct excerpt *excerpt, const struct recipe *recipe)
{
	excerpt_init(excerpt, recipe);
	excerpt_add_all(excerpt);
	excerpt->real_data = recipe->has_data;
}

void excerpt_init_copy(struct excerpt *excerpt, const struct excerpt *original)
{
	*excerpt = *original;
	excerpt->ops = copy_of(original->ops, original->recipe->n_nodes);
	excerpt->settings = copy_of(original->settings, original->recipe->n_settings);
}

void excerpt_deinit(struct excerpt *excerpt)
{
	free(excerpt->ops);
	free(excerpt->settings);
	*excerpt = (struct excerpt){ 0 };
}

static bool add(struct excerpt *excerpt, const bool *chosen)
{
	bool added = false;
	for (size_t n = 0; n < excerpt->recipe->n_nodes; n++) {
		if ((!chosen || chosen[n]) && !excerpt->ops[n] &&
		    node_has_code(&excerpt->recipe->nodes[n]))
			added = excerpt->ops[n] = true;
	}
	close_up(excerpt);
	return added;
}

bool excerpt_add_all(struct excerpt *excerpt)
{
	return add(excerpt, NULL);
}

static void mention(const struct recipe *recipe, const struct place *place, bool *flags)
{
	size_t n = recipe_find(recipe, place);
	if (n < recipe->n_nodes)
		flags[n] = true;
}

bool excerpt_add_mentioned(struct excerpt *excerpt)
{
	const struct recipe *recipe = excerpt->recipe;
	const struct finding *finding = recipe->finding;
	auto_free bool *after = copy_of(excerpt->ops, recipe->n_nodes);
	if (finding->read) {
		mention(recipe, finding->read->written_by, after);
		mention(recipe, finding->read->read_by, after);
	}
	if (finding->sources.count)
		mention(recipe, &finding->sources.items[0].place, after);
	foreach (op, finding->ops)
		mention(recipe, op, after);

	auto_free bool *before = copy_of(after, recipe->n_nodes);
	for (size_t n = 0; n < recipe->n_nodes; n++)
		for (size_t i = 0; i < recipe->nodes[n].n_inputs; i++)
			after[n] |= after[recipe->nodes[n].inputs[i]];
	for (size_t n = recipe->n_nodes; n-- > 0;) {
		for (size_t i = 0; i < recipe->nodes[n].n_inputs; i++)
			before[recipe->nodes[n].inputs[i]] |= before[n];
		after[n] &= before[n];
	}
	return add(excerpt, after);
}

// Marks, among the ops that are `allowed`, those that make, read or share a value with a marked
// one.
static bool spread(const struct recipe *recipe, const bool *allowed, bool *marked)
{
	auto_free bool *values = copy_of(marked, recipe->n_nodes);
	for (size_t n = 0; n < recipe->n_nodes; n++)
		for (size_t i = 0; marked[n] && i < recipe->nodes[n].n_inputs; i++)
			values[recipe->nodes[n].inputs[i]] = true;
	bool any = false;
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		bool near = values[n];
		for (size_t i = 0; i < recipe->nodes[n].n_inputs; i++)
			near |= values[recipe->nodes[n].inputs[i]];
		if (near && !marked[n] && (allowed ? allowed[n] : node_has_code(&recipe->nodes[n])))
			any = marked[n] = true;
	}
	return any;
}

bool excerpt_grow(struct excerpt *excerpt, size_t distance)
{
	auto_free bool *near = copy_of(excerpt->ops, excerpt->recipe->n_nodes);
	while (distance && spread(excerpt->recipe, NULL, near))
		distance--;
	return add(excerpt, near);
}

void excerpt_mend(struct excerpt *excerpt)
{
	const struct recipe *recipe = excerpt->recipe;
	bool *joined = no_nodes(recipe);
	bool any_at_fault = false;
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		any_at_fault |= recipe->nodes[n].at_fault;
		joined[n] =
			recipe->nodes[n].at_fault || (excerpt->ops[n] && recipe->nodes[n].is_state);
	}
	for (bool spreading = true; spreading;)
		spreading = spread(recipe, excerpt->ops, joined);
	if (any_at_fault)
		memcpy(excerpt->ops, joined, recipe->n_nodes);
	free(joined);
	close_up(excerpt);
}

size_t excerpt_count_ops(const struct excerpt *excerpt)
{
	const struct node *nodes = excerpt->recipe->nodes;
	size_t count = 0;
	for (size_t n = 0; n < excerpt->recipe->n_nodes; n++)
		count += excerpt->ops[n] && !nodes[n].is_state &&
			 !(nodes[n].n_inputs == 1 && is_opaque(&nodes[nodes[n].inputs[0]]));
	return count;
}

bool excerpt_has_setting(const struct excerpt *excerpt, enum setting_kind kind)
{
	for (size_t s = 0; s < excerpt->recipe->n_settings; s++)
		if (excerpt->settings[s] && excerpt->recipe->settings[s].kind == kind)
			return true;
	return false;
}

bool excerpt_mutates(const struct excerpt *excerpt)
{
	for (size_t n = 0; n < excerpt->recipe->n_nodes; n++)
		if (excerpt->ops[n] && excerpt->recipe->nodes[n].mutates)
			return true;
	return false;
}

bool excerpt_draws(const struct excerpt *excerpt)
{
	for (size_t n = 0; n < excerpt->recipe->n_nodes; n++)
		if (excerpt->ops[n] && excerpt->recipe->nodes[n].random)
			return true;
	return false;
}

bool *excerpt_inputs(const struct excerpt *excerpt)
{
	const struct recipe *recipe = excerpt->recipe;
	bool dynamic = excerpt_has_setting(excerpt, SETTING_DYNAMIC);
	bool *inputs = no_nodes(recipe);
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		for (size_t i = 0; excerpt->ops[n] && i < recipe->nodes[n].n_inputs; i++) {
			size_t input = recipe->nodes[n].inputs[i];
			const struct node *node = &recipe->nodes[input];
			inputs[input] = !excerpt->ops[input] &&
					(node->tensor || (dynamic && node->integer));
		}
	}
	return inputs;
}

// An op that works in place is seen through the tensor that it changes.
bool *excerpt_outputs(const struct excerpt *excerpt)
{
	const struct recipe *recipe = excerpt->recipe;
	auto_free bool *consumed = no_nodes(recipe);
	bool *outputs = no_nodes(recipe);
	for (size_t n = recipe->n_nodes; n-- > 0;) {
		const struct node *node = &recipe->nodes[n];
		bool mutates = node->mutates;
		outputs[n] = excerpt->ops[n] && node->tensor && (node->returned || !consumed[n]);
		bool is_number = *node->literal != '\0';
		for (size_t i = 0; excerpt->ops[n] && !is_number && i < node->n_inputs; i++)
			consumed[node->inputs[i]] |= !mutates || i > 0 || node->tensor;
	}
	return outputs;
}
