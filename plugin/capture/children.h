// Reads a run that had child processes. The script's capture lists them, and holds a capture for
// each.
#pragma once

#include "model/report.h"

// Loads one process's report, with the list of them all. That list is made from each one's own
// capture, and one that cannot be read is `unknown`. `wanted` may be PROCESS_GRAVEST.
struct error *children_load_report(const char *path, int64_t wanted, struct report **ret);
// The same for another process, given the list.
struct error *children_load_other(const char *path, struct processes all, int64_t wanted,
				  struct report **ret);
// Where the files of such a report are. `report` may be NULL. The caller frees it.
char *children_folder(const char *path, const struct report *report);
