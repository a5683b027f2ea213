// Reads a capture's report, which may come from anyone.
#pragma once

#include "model/origins.h"
#include "model/report.h"

#include <stdio.h>

// From the journal, if the run did not end. The caller releases it.
struct error *capture_load_report(const char *path, struct report **ret);
// They live in `arena`, and are empty if they cannot be read. `code` may be NULL.
struct origins capture_load_origins(const char *path, const struct graph_code *code,
				    struct arena *arena);

// As report.json has it. False, with errno set, on failure.
bool report_print_json(FILE *out, const struct report *report);
