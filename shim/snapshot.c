// A confined fork that holds the script as it was before a call, and forks a worker for each run.
//
// fork() would run the handlers of every library in the script, and the fork's end would send the
// script SIGCHLD. So this is a bare clone, and the child of the script's keeper.
#include "confine.h"
#include "shim.h"

#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/sched.h>

// OpenMP's threads are not in the fork. With no active level, no region waits for them, whatever
// number of threads MKL asks for.
static const char *const limits[] = { "omp_set_num_threads", "omp_set_max_active_levels" };

int diverge_snapshot(int socket, void *fork_handlers)
{
	void (*after_fork)(void);
	int (*set_slice)(void *list, ssize_t from, ssize_t to, void *items);
	void (*limit[2])(int);
	void *torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
	*(void **)&after_fork = dlsym(RTLD_DEFAULT, "PyOS_AfterFork_Child");
	*(void **)&set_slice = dlsym(RTLD_DEFAULT, "PyList_SetSlice");
	if (!torch || !after_fork || !set_slice)
		return -1;
	for (int i = 0; i < 2; i++)
		*(void **)&limit[i] = dlsym(torch, limits[i]);
	dlclose(torch);

	sigset_t all;
	sigset_t before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	long child = syscall(SYS_clone, (long)(CLONE_PARENT | SIGCHLD), 0L, 0L, 0L, 0L);
	if (child) {
		pthread_sigmask(SIG_SETMASK, &before, NULL);
		return (int)child;
	}
	prctl(PR_SET_NAME, "diverge-fork");
	if (!confine(socket))
		_exit(SHIM_DIED);
	set_slice(fork_handlers, 0, INT32_MAX, NULL);
	after_fork();
	for (int i = 0; i < 2; i++)
		if (limit[i])
			limit[i](!i);
	return 0;
}

int diverge_start_worker(int seconds)
{
	long worker = confine_own_call(SYS_clone, SIGCHLD, 0, 0, 0);
	if (worker)
		return (int)worker;
	struct itimerval limit = { .it_value.tv_sec = seconds };
	confine_own_call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0);
	confine_own_call(SYS_setitimer, ITIMER_REAL, (long)&limit, 0, 0);
	return 0;
}

void diverge_park_worker(void)
{
	confine_own_call(SYS_kill, getpid(), SIGSTOP, 0, 0);
}

int diverge_await_worker(int worker)
{
	int status = 0;
	if (confine_own_call(SYS_wait4, worker, (long)&status, WUNTRACED, 0) < 0)
		return SHIM_DIED;
	if (WIFSTOPPED(status))
		return SHIM_PARKED;
	return WIFEXITED(status) ? WEXITSTATUS(status) : SHIM_DIED;
}

void diverge_end_worker(int worker)
{
	confine_own_call(SYS_kill, worker, SIGKILL, 0, 0);
	confine_own_call(SYS_wait4, worker, 0, 0, 0);
}
