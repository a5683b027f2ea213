#include "util/process.h"

#include "util/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

// Returns only on failure.
static void process_become(const struct process_spec *spec, pid_t parent)
{
	if (spec->kept && !keeper_fork(parent, -1, &parent))
		return;
	if (spec->ending && !keeper_fork(parent, spec->ending, &parent))
		return;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
		return;
	if (spec->own_session)
		setsid();
	if (spec->own_session && isatty(spec->streams))
		ioctl(spec->streams, TIOCSCTTY, 0);
	for (int fd = 0; spec->streams >= 0 && fd <= STDERR_FILENO; fd++)
		if (dup2(spec->streams, fd) < 0)
			return;
	if (spec->keep_fd >= 0 && fcntl(spec->keep_fd, F_SETFD, 0) < 0)
		return;
	for (char *const *entry = spec->environment; entry && *entry; entry++)
		putenv(*entry);
	execv(spec->argv[0], spec->argv);
}

struct error *process_spawn(const struct process_spec *spec, pid_t *ret)
{
	// A successful exec closes this pipe; a failed one sends its errno.
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno("cannot start %s", spec->argv[0]);
	auto_close int reader = ends[0];
	auto_close int writer = ends[1];

	pid_t parent = getpid();
	pid_t pid = fork();
	if (pid < 0)
		return error_errno("cannot start %s", spec->argv[0]);
	int cause;
	if (pid == 0) {
		process_become(spec, parent);
		cause = errno;
		_exit(write(writer, &cause, sizeof(cause)) < 0 ? 126 : 127);
	}
	close(take_fd(&writer));
	if (TEMP_FAILURE_RETRY(read(reader, &cause, sizeof(cause))) == sizeof(cause)) {
		process_kill(pid);
		errno = cause;
		return error_errno("cannot start %s", spec->argv[0]);
	}
	*ret = pid;
	return NULL;
}

void process_kill(pid_t pid)
{
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

static bool process_can_run(const char *path)
{
	struct stat status;
	if (stat(path, &status) < 0)
		return false;
	errno = EISDIR;
	return !S_ISDIR(status.st_mode) && access(path, X_OK) == 0;
}

char *process_find(const char *name)
{
	if (strchr(name, '/'))
		return process_can_run(name) ? xstrdup(name) : NULL;
	const char *search = getenv("PATH");
	auto_free char *folders = xstrdup(search ? search : "/usr/bin:/bin");
	char *rest = folders;
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		auto_free char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
		if (process_can_run(path))
			return take(path);
	}
	errno = ENOENT;
	return NULL;
}
