// The socket by which the script's descendants connect.
//
// It is abstract, so a killing leaves no file behind. Anyone can reach such a socket, and only a
// process that descends from the script's keeper is let in.
#pragma once

#include "util/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct error *entrance_open(const char *name, int *fd_ret);
// Gives the next connection from one of the run's processes, and hangs up on any other. It does not
// wait: false if there is none.
bool entrance_admit(int entrance, pid_t keeper, pid_t *pid_ret, int *fd_ret);
