// The commands that take a finding further. Each prints its result, and on standard error what it
// is trying. docs/fixing.md describes them.
#pragma once

#include "extract/runner.h"

struct extract_job {
	const char *capture;
	size_t finding; // from 1
	const struct recipe *recipe;
	struct runner *runner;
};

// `*ret` says whether there was anything to find.
struct error *extract_repro(const struct extract_job *job, const char *folder, bool *ret);
struct error *extract_workaround(const struct extract_job *job, bool *ret);

// Fails unless `folder` is absent or empty.
struct error *extract_check_folder(const char *folder);
// Why the whole call, written as a script, does not show its finding. The caller frees it.
char *extract_why_not(const struct extract_job *job);
// Warns if a remedy could not be kept in the capture. Consumes `err`, which may be NULL.
void extract_warn_unsaved(struct error *err);
