// What `diverge extract` and `diverge workaround` established about a finding. It is kept in the
// capture, so that a report can show it without running anything.
#pragma once

#include "util/record.h"

struct repro {
	const char *script;
	int64_t ops;
	bool real_data;	   // it needs data.pt
	const char *torch; // the version that it was run on
};

struct workaround {
	const char *where; // the line goes, in words
	const char *line;
	const char *outcome;
};

// `finding` counts from 1.
struct error *remedy_save_repro(const char *capture, size_t finding, const struct repro *repro);
struct error *remedy_save_workaround(const char *capture, size_t finding,
				     const struct workaround *workaround);
// NULL if there is none. It lives in `arena`.
const struct repro *remedy_load_repro(const char *capture, size_t finding, struct arena *arena);
const struct workaround *remedy_load_workaround(const char *capture, size_t finding,
						struct arena *arena);
// Takes over a descriptor of their folder. Other files in it stay.
void remedy_remove_all(int folder);
