// Writes an excerpt as Python. The caller frees each result.
#pragma once

#include "extract/excerpt.h"

#define WRITER_SCRIPT "repro.py"
#define WRITER_DATA "data.pt"

// Something to try on an excerpt. A zeroed one changes nothing.
struct change {
	const char *line;	  // a statement to put before the function
	const struct node *eager; // an op to leave to eager
};

// A script that runs it both ways, and asserts on its last line that they agree.
char *writer_script(const struct excerpt *excerpt, const struct change *change);
// A script for the agent's fork server that writes the real values of its inputs beside itself.
char *writer_data_script(const struct excerpt *excerpt);
// The expression that leaves an op to eager, as writer_script() has it.
char *writer_left_to_eager(const struct excerpt *excerpt, const struct node *node);
