// What `diverge extract` and `diverge workaround` established about a finding. It is kept in the
// capture, so that a report can show it without running anything.
#pragma once

#include "util/error.h"
#include "util/json.h"

// `kind` is "repro" or "workaround". `finding` counts from 1.
struct error *remedy_save(const char *capture, const char *kind, size_t finding,
			  const json_t *remedy);
// NULL if there is none. The caller owns it.
json_t *remedy_load(const char *capture, const char *kind, size_t finding);
// Takes over a descriptor of their folder. Other files in it stay.
void remedy_remove_all(int folder);
