// A path is bytes, and JSON holds only UTF-8. These carry a path across it.
#pragma once

#include "util/arena.h"
#include "util/list.h"

// The path as a list of its bytes, for a process that has to open it. It lives in `arena`.
struct numbers path_bytes(const char *path, struct arena *arena);
// The real path of the file that `text` names, where U+FFFD may stand for a byte that is not UTF-8.
// NULL if there is no such file, or more than one. The caller frees it.
char *path_find(const char *text);
// Whether it is a file of an installed package, or of Python's own. The agent's places.py has the
// same rule.
bool path_is_in_library(const char *path);
