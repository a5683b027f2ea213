// What the tensors of the current call are called in the user's source.
#pragma once

#include "dap/entry.h"
#include "dap/walk.h"

// The variable that an op's result was given to, or else the op. The caller frees it.
char *name_of_result(const struct walk *walk, const struct place *place);
// Among the current call's inputs. It may not exist.
struct entry find_input(const struct walk *walk, const char *name);
// The latest of that name up to the current stop, or else the next after it. It may not exist.
struct entry find_by_name(const struct walk *walk, const char *name);
