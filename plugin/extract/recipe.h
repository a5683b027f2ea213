// A call with a finding, as its capture describes it: the graph's nodes, its settings and its data.
#pragma once

#include "util/error.h"
#include "util/json.h"

enum setting_kind {
	SETTING_LINE,	  // a statement before the function
	SETTING_AUTOCAST, // `text` is the arguments of torch.autocast()
	SETTING_DYNAMIC,
	SETTING_GRAD,
};

struct setting {
	enum setting_kind kind;
	char *text;
	bool essential; // the finding cannot be told without it
};

struct node {
	const json_t *about;
	const json_t *tensor; // NULL unless its value is one
	size_t *inputs;	      // earlier nodes
	size_t n_inputs;
	bool is_op;    // it is not an input of the graph
	bool is_state; // an op that sets global state, such as autocast
	bool at_fault; // the finding names it
};

struct recipe {
	const json_t *report; // these two are borrowed
	const json_t *finding;
	json_t *contents;
	struct node *nodes;
	size_t n_nodes;
	struct setting *settings;
	size_t n_settings;
	json_t *files; // where each storage lies; empty unless all were saved
	bool has_data;
	bool backward;
};

// `number` counts the report's findings from 1. Deinit the recipe even on failure, which says why
// that finding has none.
struct error *recipe_init(struct recipe *recipe, const char *capture, const json_t *report,
			  size_t number);
void recipe_deinit(struct recipe *recipe);
// The node of the op that a place names; or `n_nodes`.
size_t recipe_find(const struct recipe *recipe, const json_t *place);

static inline const char *node_name(const struct node *node)
{
	return field_string(node->about, "name");
}
