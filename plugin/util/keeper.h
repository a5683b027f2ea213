// Stands between diverge and a script, so that nothing the script started outlives a killing.
//
// The keeper ends as its child does, and passes on the signals that diverge sends it. If the child
// is killed, or diverge dies or sends KEEPER_SIGNAL, it first kills all of the child's descendants.
// Those that a child leaves behind when it exits by itself are its own business.
#pragma once

#include <signal.h>
#include <stdbool.h>

#define KEEPER_SIGNAL SIGUSR1

// Call this after fork(). It forks again, and returns only in the child, or on failure. `*ret` is
// the keeper.
bool keeper_fork(pid_t parent, pid_t *ret);
