// Takes over a folder for a new capture. Of an earlier one, only what diverge wrote is deleted.
#pragma once

#include "util/error.h"

#include <stdbool.h>
#include <stdio.h>

// Fails unless `path` is absent, an empty folder or an earlier capture. Changes nothing.
struct error *replace_check(const char *path);
// Makes the folder, and locks it against other runs. An earlier capture is left as it is.
struct error *replace_lock(const char *path, int *fd_ret, bool *has_capture_ret);
// Makes the folder for a child process inside `parent`. `path` is only for messages.
struct error *replace_make_child(int parent, const char *name, const char *path, int *fd_ret);
// Begins a journal, and removes the files of an earlier capture. `path` is only for messages.
struct error *replace_begin(int folder, const char *path, const char *first_line,
			    FILE **journal_ret);
