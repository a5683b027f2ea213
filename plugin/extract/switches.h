// PyTorch's settings that may remove a finding, and which findings each suits.
#pragma once

#include "extract/recipe.h"

#define INDUCTOR_CONFIG "torch._inductor.config."

struct switch_setting {
	const char *name; // all that stands before its last " = "
	const char *value;
	bool early; // it is worth trying before a graph break
};

struct switches {
	struct switch_setting *items;
	size_t count;
};

// Those that suit the recipe's finding, the narrowest first. The installed PyTorch may lack any.
// The caller frees `items`.
struct switches switches_for(const struct recipe *recipe);
