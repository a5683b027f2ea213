// What /proc says of a process that need not be our child.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// 0 if it has gone.
pid_t procfs_parent(pid_t pid);
bool procfs_descends(pid_t pid, pid_t ancestor);
// Whether it has gone, or is on its way.
bool procfs_is_exiting(pid_t pid);
