#include "util/keeper.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAUSE_MS = 5,
	MOST_ROUNDS = 1000,
};

static void close_all(void)
{
	if (close_range(0, ~0U, 0) < 0)
		for (int fd = 0; fd < getdtablesize(); fd++)
			close(fd);
}

static pid_t parent_of(int proc, const char *name)
{
	char path[NAME_MAX + sizeof("/stat")];
	char text[512] = "";
	snprintf(path, sizeof(path), "%s/stat", name);
	int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
	const char *after =
		fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	if (fd >= 0)
		close(fd);
	return after && strlen(after) > strlen(") S ")
		       ? (pid_t)strtol(after + strlen(") S "), NULL, 10)
		       : 0;
}

static void kill_children(void)
{
	DIR *proc = opendir("/proc");
	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && parent_of(dirfd(proc), entry->d_name) == getpid())
			kill(pid, SIGKILL);
	}
	if (proc)
		closedir(proc);
}

// Each orphan becomes the keeper's child, so one generation goes in each round.
static void kill_descendants(pid_t child, int *status)
{
	for (int round = 0; round < MOST_ROUNDS; round++) {
		int own;
		pid_t ended;
		while ((ended = waitpid(-1, &own, WNOHANG)) > 0)
			*status = ended == child ? own : *status;
		if (ended < 0)
			return;
		kill_children();
		poll(NULL, 0, PAUSE_MS);
	}
}

static _Noreturn void end_as(int status)
{
	if (WIFSIGNALED(status)) {
		sigset_t only;
		sigemptyset(&only);
		prctl(PR_SET_DUMPABLE, 0);
		signal(WTERMSIG(status), SIG_DFL);
		sigaddset(&only, WTERMSIG(status));
		raise(WTERMSIG(status));
		sigprocmask(SIG_UNBLOCK, &only, NULL);
	}
	_exit(WEXITSTATUS(status));
}

static _Noreturn void keep(pid_t parent, pid_t child, const sigset_t *all)
{
	prctl(PR_SET_NAME, "script-keeper");
	close_all();
	int status = SIGKILL;
	for (bool over = false; !over;) {
		siginfo_t about = { 0 };
		int number = sigwaitinfo(all, &about);
		bool from_parent = about.si_code == SI_USER && about.si_pid == parent;
		over = getppid() != parent || (from_parent && number == KEEPER_SIGNAL);
		if (!over && from_parent)
			kill(child, number);
		int own;
		for (pid_t ended; (ended = waitpid(-1, &own, WNOHANG)) > 0;) {
			over |= ended == child;
			status = ended == child ? own : status;
		}
	}
	if (WIFSIGNALED(status))
		kill_descendants(child, &status);
	end_as(status);
}

bool keeper_fork(pid_t parent, pid_t *ret)
{
	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, KEEPER_SIGNAL);
	*ret = getpid();
	pid_t child = getppid() == parent ? fork() : -1;
	if (child > 0)
		keep(parent, child, &all);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return child == 0;
}
