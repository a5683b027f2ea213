// A compile or a compiled call has raised an exception, and eager has been run on the same inputs.
#pragma once

#include "session/catalog.h"

#include <sys/types.h>

// Takes a "raised" message. It is a finding if eager raised nothing.
void raised_take(struct catalog *catalog, pid_t pid, const json_t *message);
