// What the tensors of the current call are called in the user's source.
#pragma once

#include "dap/walk.h"

// The variable that an op's result was given to, or else the op. The caller frees it.
char *name_of_result(const struct walk *walk, const json_t *place);
// The report's entry for an id, or for an input of the current call; NULL if there is none.
const json_t *find_tensor(const struct walk *walk, const json_t *id);
const json_t *find_input(const struct walk *walk, const char *name);
// The latest tensor of that name up to the current stop, or else the next after it; or NULL.
const json_t *find_by_name(const struct walk *walk, const char *name);
