// The commands that take a finding further. Each prints its result, and on standard error what it
// is trying. docs/fixing.md describes them.
#pragma once

#include "extract/workshop.h"

struct errand {
	const char *capture;
	size_t finding; // from 1
	const struct recipe *recipe;
	struct workshop *workshop;
};

// `*ret` says whether there was anything to find.
struct error *extract_repro(const struct errand *errand, const char *folder, bool *ret);
struct error *extract_workaround(const struct errand *errand, bool *ret);

// Fails unless `folder` is absent or empty.
struct error *extract_check_folder(const char *folder);
// Why the whole call, written as a script, does not show its finding. The caller frees it.
char *extract_why_not(const struct errand *errand);
// Keeps a remedy in the capture, or warns that it cannot. Consumes `remedy`.
void extract_note(const struct errand *errand, const char *kind, json_t *remedy);
