// Writes an excerpt as Python. The caller frees each result.
#pragma once

#include "extract/excerpt.h"

#define WRITER_SCRIPT "repro.py"
#define WRITER_DATA "data.pt"

// A run that compiles nothing, and asserts nothing.
enum reference {
	REFERENCE_NONE,
	REFERENCE_EAGER,
	REFERENCE_FLOAT64,
};

// Something to try on an excerpt. A zeroed one changes nothing.
struct change {
	const char *line;    // a statement to put before the function
	const bool *eager;   // for each node, whether to leave it to eager
	const char *backend; // in place of the default
	// Only the agent's fork server can run a script that has these.
	const char *keep; // a path from its folder, for the compiled results or the reference's
	enum reference reference;
};

// A script that runs it both ways, and asserts on its last line that they agree.
char *writer_script(const struct excerpt *excerpt, const struct change *change);
// For each node, its line in that script; or 0.
int64_t *writer_lines(const struct excerpt *excerpt, const struct change *change);
// A script that makes its settings, and then asserts `expression`.
char *writer_question(const struct excerpt *excerpt, const char *expression);
// A script for the agent's fork server that writes the real values of its inputs beside itself.
char *writer_data_script(const struct excerpt *excerpt);
// The expression that leaves an op to eager.
char *writer_left_to_eager(const struct excerpt *excerpt, const struct node *node);
