// Starts child processes without a shell. A child is killed when this process dies.
#pragma once

#include "util/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct process_spec {
	char *const *argv;	  // argv[0] is the program's path
	char *const *environment; // "NAME=VALUE" to add, ending in NULL; or NULL
	int streams;		  // becomes the three standard streams; -1 to share ours
	int keep_fd;		  // stays open in the child; -1 for none
	bool own_session; // out of reach of our terminal's signals; `streams` may be its own
	bool kept;	  // the process returned is a keeper of it: see keeper.h
	// With `kept`: a pipe for the keeper's `ending`; or 0. That keeper has a keeper of its own,
	// so that neither can be killed without the rest.
	int ending;
};

struct error *process_spawn(const struct process_spec *spec, pid_t *ret);
// Kills a child and waits for it.
void process_kill(pid_t pid);
// Looks in PATH unless `name` has a slash. NULL, with errno set, if nothing there can be run.
char *process_find(const char *name);
