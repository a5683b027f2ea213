// A confined fork that holds the script as it was before a call, and forks a worker for each run.
//
// fork() would run the handlers of every library in the script, and the fork's end would send its
// parent SIGCHLD. So this is a bare clone, made an orphan at once, which the script's keeper
// adopts.
#include "confine.h"
#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	STACK_BYTES = 32 << 10,
};

struct birth {
	jmp_buf caller;
	long orphan;
};

// The go-between shares the script's memory, so it costs no copy.
static int go_between(void *context)
{
	struct birth *birth = context;
	long orphan = syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);
	if (!orphan)
		longjmp(birth->caller, 1);
	birth->orphan = orphan;
	return 0;
}

// With no exit signal, nobody hears of the go-between, and the script's own wait() cannot reap it.
// Its stack lies below the caller's frame, as longjmp() expects.
__attribute__((noinline)) static void run_go_between(struct birth *birth)
{
	_Alignas(16) char stack[STACK_BYTES];
	int pid = clone(go_between, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, birth);
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, (int)__WCLONE));
}

// Returns as fork() does.
static long fork_orphan(void)
{
	struct birth birth = { .orphan = -1 };
	if (setjmp(birth.caller))
		return 0;
	run_go_between(&birth);
	return birth.orphan;
}

// If memory runs out, the kernel then ends this fork or its workers, and not the script.
static bool offer_to_killer(void)
{
	static const char most[] = "1000";
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	bool offered = write(fd, most, sizeof(most) - 1) > 0;
	close(fd);
	return offered;
}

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
	long child = fork_orphan();
	if (child) {
		pthread_sigmask(SIG_SETMASK, &before, NULL);
		return (int)child;
	}
	prctl(PR_SET_NAME, "diverge-fork");
	offer_to_killer();
	if (!confine(socket))
		_exit(SHIM_DIED);
	set_slice(fork_handlers, 0, INT32_MAX, NULL);
	after_fork();
	for (int i = 0; i < 2; i++)
		if (limit[i])
			limit[i](!i);
	return 0;
}

void diverge_rest_threads(void)
{
	static const int omp_pause_soft = 1;
	int (*rest)(int);
	void *torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
	if (!torch)
		return;
	*(void **)&rest = dlsym(torch, "omp_pause_resource_all");
	dlclose(torch);
	if (rest)
		rest(omp_pause_soft);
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
