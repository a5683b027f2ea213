// Which file an editor should show for a path in a report. Each result belongs to the caller.
#pragma once

#include "dap/walk.h"

// One of the user's files: the original if it is still as it was, and otherwise the capture's copy.
char *source_of_user(const struct walk *walk, const char *file);
// Whether `path`, which is absolute and has no links, is either of those.
bool source_is_users(const struct walk *walk, const char *file, const char *path);
// A launch's generated source, or for a library call the wrapper. NULL if there is none.
char *source_of_launch(const struct walk *walk, int64_t launch);
// `path` with its links followed, if it exists.
char *source_resolved(const char *path);
