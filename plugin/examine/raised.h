// A compile or a compiled call has raised an exception, and eager has been run on the same inputs.
#pragma once

#include "examine/graphs.h"

#include <sys/types.h>

// Takes a "raised" message. It is a finding if eager raised nothing.
void raised_take(struct graphs *graphs, pid_t pid, const json_t *message);
