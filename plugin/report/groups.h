// Folds the findings that say the same thing of several layers, calls or tests.
#pragma once

#include "model/report.h"

// One fault of one line; or all of a run's random draws; or all of its rounding.
struct group {
	const struct finding *lead; // the first; or for rounding, the one that matters most
	LIST(const struct finding *) others;
};

// The gravest first. It borrows from the report.
struct groups {
	struct group *items;
	size_t count;
};

struct groups groups_of(const struct report *report);
void groups_deinit(struct groups *groups);
#define auto_groups __attribute__((cleanup(groups_deinit)))

// A sentence on where the others are, which is empty if there are none. The caller frees it.
char *group_others_in_words(const struct group *group);
