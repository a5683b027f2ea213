// The ways to keep the op at fault from the compiler, each of which breaks the graph: the op by
// itself, or every module of a class that it lies in.
#pragma once

#include "extract/excerpt.h"

struct graph_break {
	const struct place *place;	   // of the op
	const struct module_class *module; // NULL for the op by itself
	bool *nodes;			   // those that then run eagerly
	size_t ops;			   // how many ops they are
	bool in_library;		   // the op's line is not one that the user can edit
	const char *line;		   // that does it
};

struct graph_breaks {
	struct graph_break *items;
	size_t count;
};

// Those that can be put, in the order to try them. They live in the recipe's arena.
struct graph_breaks breaks_for(const struct excerpt *whole);
