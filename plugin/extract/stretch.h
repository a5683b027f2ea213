// Ops in a row that a script leaves to eager. They become a function, whose call breaks the graph.
#pragma once

#include "extract/excerpt.h"

struct stretch {
	size_t start; // a node
	size_t end;   // the first after it
	// A flag for each node.
	bool *taken; // the values that its ops read from before it
	bool *given; // those of its own that are needed after it
};

// Makes the one that begins at `start`, if one does. `eager` has a flag for each node, or is NULL.
bool stretch_init(struct stretch *stretch, const struct excerpt *excerpt, const bool *eager,
		  size_t start);
void stretch_deinit(struct stretch *stretch);

// Dynamo writes a block, such as autocast's, as an op that enters it and one that leaves it. If `n`
// is the latter, and its block is open just before the node `at`, gives the former; else `n_nodes`.
size_t stretch_open_block(const struct excerpt *excerpt, size_t n, size_t at);
