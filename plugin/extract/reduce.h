// Seeks the smallest excerpt that still fails. It starts from the ops at fault and grows, since
// they are usually enough, and then takes out whatever it can. There is no I/O in this.
#pragma once

#include "extract/excerpt.h"

struct reduction {
	// Says whether an excerpt fails.
	struct error *(*test)(void *context, const struct excerpt *excerpt, bool *ret);
	void *context;

	// Each that failed, in order. The last is the smallest.
	struct excerpt *found;
	size_t n_found;
	size_t n_tests;
	bool gave_up; // there may be a smaller one
};

// Set `test` and `context` first, and zero the rest.
struct error *reduction_run(struct reduction *reduction, const struct recipe *recipe);
void reduction_deinit(struct reduction *reduction);
