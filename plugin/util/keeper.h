// Stands between diverge and a script, so that nothing the script started outlives a killing.
//
// The keeper ends as its child does, and passes on the signals that diverge sends it. If the child
// is killed, or diverge dies or sends KEEPER_SIGNAL, it first kills all of the child's descendants.
// Those that a child leaves behind when it exits by itself are its own business.
#pragma once

#include <signal.h>
#include <stdbool.h>

#define KEEPER_SIGNAL SIGUSR1
#define KEEPER_RELEASE SIGUSR2

// Call this after fork(). It forks again, and returns only in the child, or on failure. `*ret` is
// the keeper.
//
// `ending` is a pipe, or -1. With one, a keeper whose child exits by itself writes the wait status
// there, and goes on keeping the orphans until it gets KEEPER_RELEASE.
bool keeper_fork(pid_t parent, int ending, pid_t *ret);
