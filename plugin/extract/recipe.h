// A call with a finding, as its capture describes it: the graph's nodes, its settings and its data.
// The agent's repro/recipe.py writes the file.
#pragma once

#include "protocol/helper_messages.h"

enum setting_kind {
	SETTING_LINE,	  // a statement before the function
	SETTING_AUTOCAST, // `text` is the arguments of torch.autocast()
	SETTING_DYNAMIC,
	SETTING_GRAD,
};

struct setting {
	enum setting_kind kind;
	const char *text;
	bool essential; // the finding cannot be told without it
};

// Enough about a tensor to draw one of the same kind.
struct node_tensor {
	const char *dtype;
	struct numbers shape;
	struct numbers strides; // unset if it is contiguous
	const char *device;
	bool requires_grad;
	// For integers and booleans, their range; otherwise `high` is NULL.
	int64_t low;
	const int64_t *high;
	// For other numbers.
	bool is_signed;
	int64_t exponent; // of ten, in a typical one
	// For an input of the graph, or the result of an op that a script cannot hold.
	int64_t storage;
	int64_t offset;
};

// A part of an op's Python: some text, or else the value of an earlier node.
struct piece {
	const char *text; // may be NULL
	size_t node;
};

// A class of nn.Module that some op lies in.
struct module_class {
	const char *name;
	const char *line; // leaves all its modules uncompiled
	bool needs_model; // that line finds the class in a variable, `model`
	bool library;	  // it is PyTorch's, or an installed package's
	bool unbreakable; // a body calls one, where no graph break can be put
};

struct module_classes {
	struct module_class *items;
	size_t count;
};

struct node {
	const char *name;
	int64_t op_index;
	LIST(struct piece) code; // unset unless it is an op that a script can hold
	const char *unspelled;	 // why it cannot
	bool statement;		 // its code has no value
	bool mutates;
	bool random;
	bool returned;
	bool unbreakable;	// it is in a body, where no graph break can be put
	struct numbers modules; // the classes that it lies in, from the outermost
	// Its value is a tensor, or can be written down, or neither.
	const struct node_tensor *tensor;
	const char *literal;
	bool integer;	    // the literal is one
	bool holds_tensors; // as a tuple may

	// The rest is not in the file.
	size_t *inputs; // earlier nodes
	size_t n_inputs;
	bool is_op;    // it is not an input of the graph
	bool is_state; // an op that sets global state, such as autocast
	bool at_fault; // the finding names it
};

struct recipe {
	const struct report *report; // these two are borrowed
	const struct finding *finding;
	struct arena *arena;
	struct node *nodes;
	size_t n_nodes;
	struct module_classes classes;
	const bool *fullgraph; // as torch.compile was given it; NULL if that is not known
	struct setting *settings;
	size_t n_settings;
	struct texts unspelled;		  // the settings that a script cannot hold
	const char *environment;	  // the variables to set, as a Python dict; or NULL
	struct fork_server_orders orders; // those again, and where each saved storage lies
	bool has_data;			  // all were saved
	bool backward;
};

// `number` counts the report's findings from 1. Deinit the recipe even on failure, which says why
// that finding has none.
struct error *recipe_init(struct recipe *recipe, const char *capture, const struct report *report,
			  size_t number);
void recipe_deinit(struct recipe *recipe);
// The node of the op that a place names; or `n_nodes`. `place` may be NULL.
size_t recipe_find(const struct recipe *recipe, const struct place *place);
// A flag for each node: whether it is that op, or the same op of the same line, as in another
// layer. `place` may be NULL. The caller frees it.
bool *recipe_repeats(const struct recipe *recipe, const struct place *place);
// How many of the user's ops the flagged nodes come from.
size_t recipe_count_ops(const struct recipe *recipe, const bool *flags);

static inline bool node_has_code(const struct node *node)
{
	return node->code.items != NULL;
}
