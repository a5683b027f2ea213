#include "util/procfs.h"

#include "util/alloc.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum {
	// As proc_pid_stat(5) numbers them.
	STAT_NAME = 2,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	PF_EXITING = 4,
	MOST_STEPS = 4096,
};

// -1 if the process has gone.
static long read_stat(pid_t pid, int number)
{
	char text[512];
	snprintf(text, sizeof(text), "/proc/%d/stat", (int)pid);
	auto_close int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);
	text[length < 0 ? 0 : length] = '\0';
	const char *at = strrchr(text, ')');
	for (int field = STAT_NAME; at && field < number; field++)
		at = strchr(at + 1, ' ');
	return at ? strtol(at, NULL, 10) : -1;
}

pid_t procfs_parent(pid_t pid)
{
	long parent = read_stat(pid, STAT_PARENT);
	return parent < 0 ? 0 : (pid_t)parent;
}

bool procfs_descends(pid_t pid, pid_t ancestor)
{
	long at = pid;
	for (int step = 0; at > 0 && step < MOST_STEPS; step++) {
		long parent = read_stat((pid_t)at, STAT_PARENT);
		if (parent > 0 && parent == ancestor)
			return true;
		// If one in between has just gone, its children have a new parent.
		at = parent < 0 && at != pid ? pid : parent;
	}
	return false;
}

bool procfs_is_exiting(pid_t pid)
{
	long flags = read_stat(pid, STAT_FLAGS);
	return flags < 0 || flags & PF_EXITING;
}
