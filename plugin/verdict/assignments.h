// Finds the statement where Dynamo may have begun to compute a Python number wrongly.
#pragma once

#include "util/list.h"

#include <stdint.h>

// What one statement assigned to one local variable in a run.
struct assignment {
	const char *file;
	int64_t line;
	const char *name;
	struct texts values; // in turn
};

struct assignments {
	struct assignment *items;
	size_t count;
};

struct misassignment {
	const struct assignment *compiled; // NULL if the two agree wherever both have a value
	const char *python_value;
	const char *compiled_value;
};

// The earliest value that differs, and of those the first statement's. It is only a suspect, since
// a number may differ rightly, or be of no consequence.
struct misassignment assignments_part(const struct assignments *python,
				      const struct assignments *compiled);
