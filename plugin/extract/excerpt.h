// A part of a recipe: some of its ops and some of its settings. What those ops read from the others
// becomes an input.
#pragma once

#include "extract/recipe.h"

// A zeroed one is empty.
struct excerpt {
	const struct recipe *recipe;
	bool *ops; // one for each node
	bool *settings;
	bool real_data; // otherwise its inputs are drawn at random
};

// The ops at fault, with every setting.
void excerpt_init(struct excerpt *excerpt, const struct recipe *recipe);
// The whole call, on its real inputs if they were saved.
void excerpt_init_whole(struct excerpt *excerpt, const struct recipe *recipe);
void excerpt_init_copy(struct excerpt *excerpt, const struct excerpt *original);
void excerpt_deinit(struct excerpt *excerpt);
#define auto_excerpt __attribute__((cleanup(excerpt_deinit)))

// Adds the ops that the finding mentions beside its culprit, and those between. False if that adds
// none.
bool excerpt_add_mentioned(struct excerpt *excerpt);
// Adds the ops that are at most `distance` away. False if that adds none.
bool excerpt_grow(struct excerpt *excerpt, size_t distance);
// Adds every op that a script can hold. False if that adds none.
bool excerpt_add_all(struct excerpt *excerpt);
// After ops were taken out: drops those that are cut off from the fault, and puts back those that
// the rest cannot do without.
void excerpt_mend(struct excerpt *excerpt);

// Items of tuples and changes of state do not count.
size_t excerpt_count_ops(const struct excerpt *excerpt);
bool excerpt_has_setting(const struct excerpt *excerpt, enum setting_kind kind);
// Whether any of its ops changes a tensor in place; and whether any draws random numbers.
bool excerpt_mutates(const struct excerpt *excerpt);
bool excerpt_draws(const struct excerpt *excerpt);
// These give a flag for each node. The caller frees it.
bool *excerpt_inputs(const struct excerpt *excerpt);
bool *excerpt_outputs(const struct excerpt *excerpt);
