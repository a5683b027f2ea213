#include "extract/stretch.h"

#include <string.h>

static bool leaves_a_block(const struct node *node)
{
	const struct piece *callee = list_at(node->code, 0);
	return node->is_state && node->n_inputs == 1 && callee && callee->text &&
	       strstr(callee->text, "._exit_");
}

size_t stretch_open_block(const struct excerpt *excerpt, size_t n, size_t at)
{
	const struct node *node = &excerpt->recipe->nodes[n];
	bool is_open = excerpt->ops[n] && leaves_a_block(node) && node->inputs[0] < at && at <= n;
	return is_open ? node->inputs[0] : excerpt->recipe->n_nodes;
}

bool stretch_init(struct stretch *stretch, const struct excerpt *excerpt, const bool *eager,
		  size_t start)
{
	const struct recipe *recipe = excerpt->recipe;
	const bool *ops = excerpt->ops;
	if (!eager || !ops[start] || !eager[start])
		return false;
	size_t end = start;
	while (end < recipe->n_nodes && (eager[end] || !ops[end]))
		end++;
	auto_free bool *inputs = excerpt_inputs(excerpt);
	*stretch = (struct stretch){ start, end, xcalloc(recipe->n_nodes, sizeof(bool)),
				     excerpt_outputs(excerpt) };
	for (size_t n = start; n < recipe->n_nodes; n++) {
		const struct node *node = &recipe->nodes[n];
		for (size_t i = 0; ops[n] && !leaves_a_block(node) && i < node->n_inputs; i++) {
			size_t input = node->inputs[i];
			if (n < end)
				stretch->taken[input] =
					inputs[input] || (ops[input] && input < start);
			else
				stretch->given[input] = true;
		}
	}
	for (size_t n = 0; n < recipe->n_nodes; n++)
		stretch->given[n] &= ops[n] && n >= start && n < end;
	return true;
}

void stretch_deinit(struct stretch *stretch)
{
	free(stretch->taken);
	free(stretch->given);
}
