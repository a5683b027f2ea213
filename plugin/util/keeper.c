#include "util/keeper.h"

#include "util/procfs.h"

#include <dirent.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PAUSE_MS = 5,
	MOST_ROUNDS = 1000,
};

// `kept` becomes descriptor 0, unless it is -1.
static void close_all(int kept)
{
	int first = kept >= 0 && dup2(kept, 0) == 0;
	if (close_range((unsigned)first, ~0U, 0) < 0)
		for (int fd = first; fd < getdtablesize(); fd++)
			close(fd);
}

static void kill_children(void)
{
	DIR *proc = opendir("/proc");
	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && procfs_parent(pid) == getpid())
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

static _Noreturn void keep(pid_t parent, pid_t child, int ending, const sigset_t *all)
{
	prctl(PR_SET_NAME, "script-keeper");
	close_all(ending);
	int status = SIGKILL;
	bool killing = false;
	for (bool over = false; !over;) {
		siginfo_t about = { 0 };
		int number = sigwaitinfo(all, &about);
		bool from_parent = about.si_code == SI_USER && about.si_pid == parent;
		killing = getppid() != parent || (from_parent && number == KEEPER_SIGNAL);
		over = killing || (from_parent && number == KEEPER_RELEASE && !child);
		if (!over && from_parent && child)
			kill(child, number);
		int own;
		for (pid_t ended; (ended = waitpid(-1, &own, WNOHANG)) > 0;) {
			if (ended != child)
				continue;
			status = own;
			child = 0;
			over |= ending < 0 || WIFSIGNALED(own) || write(0, &own, sizeof(own)) < 0;
		}
	}
	if (killing || WIFSIGNALED(status))
		kill_descendants(child, &status);
	end_as(status);
}

bool keeper_fork(pid_t parent, int ending, pid_t *ret)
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
		keep(parent, child, ending, &all);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return child == 0;
}
