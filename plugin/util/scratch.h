// A private folder for temporary files.
#pragma once

#include "util/error.h"

// `purpose` goes into its name. The caller frees the path, which is absolute.
struct error *scratch_make(const char *purpose, char **ret);
// Removes it, with all that it holds. No link is followed. NULL is ignored.
void scratch_remove(const char *path);
