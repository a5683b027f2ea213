// A compile or a compiled call has raised an exception, and eager has been run on the same inputs.
#pragma once

#include "examine/graphs.h"

#include <sys/types.h>

// It is a finding if eager raised nothing.
void raised_take(struct graphs *graphs, struct graph_phase *phase, pid_t pid,
		 const struct raised_message *message);
