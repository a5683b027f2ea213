#include "confine.h"

#include "shim.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define RESULT(machine) ((machine)->gregs[REG_RAX])
#define ARGUMENTS(machine)                                                                         \
	{                                                                                          \
		(machine)->gregs[REG_RDI], (machine)->gregs[REG_RSI], (machine)->gregs[REG_RDX],   \
			(machine)->gregs[REG_R10]                                                  \
	}
#define ON_X86(...) __VA_ARGS__
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define RESULT(machine) (*(long long *)(machine)->regs)
#define ARGUMENTS(machine)                                                                         \
	{                                                                                          \
		(long)(machine)->regs[0], (long)(machine)->regs[1], (long)(machine)->regs[2],      \
			(long)(machine)->regs[3]                                                   \
	}
#define ON_X86(...)
#endif

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum {
	// As a sixth argument, it marks a system call as ours.
	PASSWORD = 0x64697667,
	MEMORY_DEVICES = 1, // the major number of /dev/null and /dev/urandom
	LARGEST_COPY = 256 << 20,
	ALL_COPIES = 1 << 30,
	MOST_INSTRUCTIONS = 256,
};

long confine_own_call(long number, long first, long second, long third, long fourth)
{
	long result = syscall(number, first, second, third, fourth, 0L, (long)PASSWORD);
	int error = errno;
	// The password must not stay in its register for a call that has fewer arguments.
	syscall(SYS_getpid, 0L, 0L, 0L, 0L, 0L, 0L);
	errno = error;
	return result;
}

#ifdef ARCHITECTURE

// Files that are opened from now on get this number or a higher one. So the filter can tell them
// from the script's descriptors, whose offsets are the script's too.
static int first_own;

static bool close_descriptors(int socket)
{
	int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
	if (folder < 0)
		return false;
	// Another thread may have been inside malloc(), so opendir() could wait for ever.
	_Alignas(struct dirent64) char entries[4096];
	first_own = socket + 1;
	for (ssize_t length; (length = getdents64(folder, entries, sizeof(entries))) > 0;)
		for (ssize_t at = 0; at < length;) {
			const struct dirent64 *entry = (void *)(entries + at);
			int fd = (int)strtol(entry->d_name, NULL, 10);
			first_own = fd < first_own ? first_own : fd + 1;
			if (fd != socket && fd != folder)
				close(fd);
			at += entry->d_reclen;
		}
	close(folder);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (open("/dev/null", O_RDWR) != fd)
			return false;
	return true;
}

// Reading a pipe or a device would take what the script was to read.
static long open_to_read(long folder, long path, long flags)
{
	struct stat about;
	if ((flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)))
		_exit(SHIM_WROTE);
	if (confine_own_call(SYS_newfstatat, folder, path, (long)&about, 0) < 0)
		return -errno;
	if (!S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode) &&
	    !(S_ISCHR(about.st_mode) && major(about.st_rdev) == MEMORY_DEVICES))
		_exit(SHIM_USED_DESCRIPTOR);
	long opened = confine_own_call(SYS_openat, folder, path, flags, 0);
	if (opened < 0)
		return -errno;
	long moved = confine_own_call(SYS_fcntl, opened, F_DUPFD, first_own, 0);
	close((int)opened);
	if (moved < 0)
		_exit(SHIM_USED_DESCRIPTOR);
	return moved;
}

// Libraries make sure of their cache folders all the time.
static long make_folder(long folder, long path)
{
	struct stat about;
	if (confine_own_call(SYS_newfstatat, folder, path, (long)&about, 0) < 0)
		_exit(SHIM_WROTE);
	return -EEXIST;
}

// clang-format off
static const int harmless[] = {
	SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_mincore, SYS_msync,
	SYS_mbind, SYS_get_mempolicy, SYS_set_mempolicy, SYS_membarrier, SYS_close, SYS_newfstatat,
	SYS_statx, SYS_statfs, SYS_readlinkat, SYS_faccessat, SYS_faccessat2, SYS_getcwd, SYS_chdir,
	SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
	SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_clock_nanosleep, SYS_nanosleep,
	SYS_times, SYS_getrusage, SYS_prlimit64, SYS_getrandom, SYS_uname, SYS_sysinfo, SYS_getcpu,
	SYS_sched_getaffinity, SYS_sched_yield, SYS_rt_sigreturn, SYS_restart_syscall,
	SYS_sigaltstack, SYS_set_robust_list, SYS_rseq, SYS_exit, SYS_exit_group,
	ON_X86(SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_time, SYS_arch_prctl)
};
// These succeed and do nothing, so that a trap always reaches its handler. The last names threads.
static const int ignored[] = { SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_prctl };
// Their first argument is a descriptor.
static const int on_descriptors[] = {
	SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_fstat, SYS_fstatfs,
	SYS_ioctl, SYS_getdents64, SYS_fadvise64, SYS_sendto, SYS_recvfrom,
};
static const int writing[] = {
	SYS_pwrite64, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_truncate,
	SYS_ftruncate, SYS_fsync, SYS_fchmodat, SYS_utimensat, SYS_flock, SYS_mknodat,
	ON_X86(SYS_unlink, SYS_rename, SYS_renameat, SYS_rmdir, SYS_link, SYS_symlink, SYS_chmod)
};
static const int connecting[] = { SYS_socket, SYS_socketpair, SYS_sendmsg, SYS_recvmsg };
static const int signalling[] = { SYS_kill, SYS_tgkill, SYS_setitimer, ON_X86(SYS_alarm) };
static const int starting[] = {
	SYS_clone, SYS_execve, SYS_pipe2, ON_X86(SYS_fork, SYS_vfork, SYS_pipe)
};
// clang-format on

static bool has(const int *numbers, size_t count, int number)
{
	while (count && numbers[count - 1] != number)
		count--;
	return count;
}

static enum shim_ending ending_for(int number)
{
	if (has(on_descriptors, COUNT(on_descriptors), number) || number == SYS_fcntl)
		return SHIM_USED_DESCRIPTOR;
	if (has(writing, COUNT(writing), number))
		return SHIM_WROTE;
	if (has(connecting, COUNT(connecting), number))
		return SHIM_CONNECTED;
	if (has(signalling, COUNT(signalling), number))
		return SHIM_SIGNALLED;
	return has(starting, COUNT(starting), number) ? SHIM_STARTED : SHIM_CALLED_SYSTEM;
}

// The script's other threads are not here, so only one that was started since can end a wait.
static long wait_for_thread(const long *arguments)
{
	struct stat threads; // a folder has two links, and one for each folder in it
	if (stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 3) {
		// For a wait with a bit set, the password serves as that.
		long result = confine_own_call(SYS_futex, arguments[0], arguments[1], arguments[2],
					       arguments[3]);
		return result < 0 ? -errno : result;
	}
	// NOLINTNEXTLINE(performance-no-int-to-ptr): it came in a register
	if (*(const volatile uint32_t *)arguments[0] != (uint32_t)arguments[2])
		return -EAGAIN;
	_exit(SHIM_WAITED);
}

static long emulate(int number, const long *arguments)
{
	if (number == SYS_futex)
		return wait_for_thread(arguments);
	// Its flags lie in memory, out of the filter's sight. The C library then uses clone().
	if (number == SYS_clone3)
		return -ENOSYS;
	if (number == SYS_openat)
		return open_to_read(arguments[0], arguments[1], arguments[2]);
	if (number == SYS_mkdirat)
		return make_folder(arguments[0], arguments[1]);
	ON_X86(if (number == SYS_open) return open_to_read(AT_FDCWD, arguments[0], arguments[1]);)
	ON_X86(if (number == SYS_mkdir) return make_folder(AT_FDCWD, arguments[0]);)
	_exit((int)ending_for(number));
}

static void on_signal(int signal, siginfo_t *about, void *context)
{
	if (signal == SIGALRM)
		_exit(SHIM_TIMED_OUT);
	if (signal != SIGSYS)
		_exit(signal == SIGSEGV && about->si_code == SEGV_ACCERR ? SHIM_TOUCHED_SHARED
									 : SHIM_DIED);
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
	const long arguments[] = ARGUMENTS(machine);
	int error = errno;
	RESULT(machine) = emulate(about->si_syscall, arguments);
	errno = error;
}

static bool handle_signals(void)
{
	static const int signals[] = { SIGSYS, SIGALRM, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP };
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	sigset_t handled;
	sigemptyset(&handled);
	for (size_t i = 0; i < COUNT(signals); i++) {
		sigaddset(&handled, signals[i]);
		if (sigaction(signals[i], &action, NULL) < 0)
			return false;
	}
	// The script may have asked for its children to be reaped unseen.
	return signal(SIGCHLD, SIG_DFL) != SIG_ERR && sigprocmask(SIG_UNBLOCK, &handled, NULL) == 0;
}

struct program {
	struct sock_filter steps[MOST_INSTRUCTIONS];
	unsigned short count;
};

static void add(struct program *program, int code, unsigned value, size_t if_so, size_t if_not)
{
	program->steps[program->count++] =
		(struct sock_filter){ (uint16_t)code, (uint8_t)if_so, (uint8_t)if_not, value };
}

// Both processors are little-endian, so this gives an argument's low half.
#define LOAD(program, member)                                                                      \
	add(program, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member), 0, 0)

static void end_if(struct program *program, int test, unsigned value, unsigned action)
{
	add(program, BPF_JMP | test | BPF_K, value, 0, 1);
	add(program, BPF_RET | BPF_K, action, 0, 0);
}

// What is added up to leave() is for these system calls alone, and traps those that it does not
// allow.
static size_t enter(struct program *program, const int *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add(program, BPF_JMP | BPF_JEQ | BPF_K, (unsigned)numbers[i], count - i, 0);
	add(program, BPF_JMP | BPF_JA, 0, 0, 0);
	return program->count;
}

static void leave(struct program *program, size_t start, unsigned action)
{
	add(program, BPF_RET | BPF_K, action, 0, 0);
	program->steps[start - 1].k = (unsigned)(program->count - start);
}

static bool install_filter(int socket)
{
	struct program whole = { .count = 0 };
	struct program *program = &whole;
	LOAD(program, arch);
	add(program, BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0);
	add(program, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0, 0);
	LOAD(program, args[5]);
	end_if(program, BPF_JEQ, PASSWORD, SECCOMP_RET_ALLOW);
	LOAD(program, nr);
	leave(program, enter(program, harmless, COUNT(harmless)), SECCOMP_RET_ALLOW);
	leave(program, enter(program, ignored, COUNT(ignored)), SECCOMP_RET_ERRNO);

	size_t start = enter(program, on_descriptors, COUNT(on_descriptors));
	LOAD(program, args[0]);
	end_if(program, BPF_JGE, (unsigned)first_own, SECCOMP_RET_ALLOW);
	end_if(program, BPF_JEQ, (unsigned)socket, SECCOMP_RET_ALLOW);
	end_if(program, BPF_JEQ, STDOUT_FILENO, SECCOMP_RET_ALLOW);
	end_if(program, BPF_JEQ, STDERR_FILENO, SECCOMP_RET_ALLOW);
	leave(program, start, SECCOMP_RET_TRAP);

	start = enter(program, (const int[]){ SYS_fcntl }, 1);
	LOAD(program, args[1]);
	end_if(program, BPF_JGT, F_SETFL, SECCOMP_RET_TRAP);
	leave(program, start, SECCOMP_RET_ALLOW);

	// Autograd starts a thread for each device at its first backward. Threads are confined too.
	start = enter(program, (const int[]){ SYS_clone }, 1);
	LOAD(program, args[0]);
	end_if(program, BPF_JSET, CLONE_THREAD, SECCOMP_RET_ALLOW);
	leave(program, start, SECCOMP_RET_TRAP);

	start = enter(program, (const int[]){ SYS_futex }, 1);
	LOAD(program, args[1]);
	add(program, BPF_ALU | BPF_AND | BPF_K, (unsigned)FUTEX_CMD_MASK, 0, 0);
	end_if(program, BPF_JEQ, FUTEX_WAKE, SECCOMP_RET_ALLOW);
	end_if(program, BPF_JEQ, FUTEX_WAKE_BITSET, SECCOMP_RET_ALLOW);
	leave(program, start, SECCOMP_RET_TRAP);
	add(program, BPF_RET | BPF_K, SECCOMP_RET_TRAP, 0, 0);

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ whole.count, whole.steps }) == 0;
}

// A private mapping of the same file would go on showing what the script writes there.
static bool replace_with_copy(void *start, size_t length)
{
	void *copy = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED)
		return false;
	// This stops at the end of a file, and at a device's memory, where memcpy() would fault.
	struct iovec to = { copy, length };
	struct iovec from = { start, length };
	long copied = syscall(SYS_process_vm_readv, (long)getpid(), &to, 1L, &from, 1L, 0L);
	if (copied > 0 &&
	    mremap(copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED)
		return true;
	munmap(copy, length);
	return false;
}

struct unsharing {
	size_t room; // for copies
	bool failed;
};

// Memory that is not copied faults when it is touched.
static void unshare_mapping(struct unsharing *unsharing, const char *line)
{
	char *rest;
	uintptr_t start = strtoul(line, &rest, 16);
	size_t length = strtoul(rest + 1, &rest, 16) - start;
	void *address = (void *)start; // NOLINT(performance-no-int-to-ptr): the kernel's own list
	if (strncmp(rest, " rw", 3) != 0 || rest[4] != 's')
		return;
	if (length <= LARGEST_COPY && length <= unsharing->room &&
	    replace_with_copy(address, length))
		unsharing->room -= length;
	else
		unsharing->failed |= mmap(address, length, PROT_NONE,
					  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE,
					  -1, 0) == MAP_FAILED;
}

static bool unshare_memory(void)
{
	struct unsharing unsharing = { .room = ALL_COPIES };
	int maps = open("/proc/self/maps", O_RDONLY);
	char text[16384];
	char line[64]; // its addresses and permissions
	size_t kept = 0;
	ssize_t length;
	while ((length = read(maps, text, sizeof(text))) > 0)
		for (ssize_t i = 0; i < length; i++) {
			if (kept + 1 < sizeof(line))
				line[kept++] = text[i];
			if (text[i] != '\n')
				continue;
			line[kept] = '\0';
			unshare_mapping(&unsharing, line);
			kept = 0;
		}
	close(maps);
	return length == 0 && !unsharing.failed;
}

// If memory runs out, the kernel should end the fork and not the script.
static void offer_to_die_first(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY);
	if (fd >= 0) {
		(void)!write(fd, "1000", strlen("1000"));
		close(fd);
	}
}

bool confine(int socket)
{
	if (setsid() < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0 ||
	    !close_descriptors(socket))
		return false;
	offer_to_die_first();
	return unshare_memory() && handle_signals() && install_filter(socket);
}

#else

bool confine(int socket)
{
	(void)socket;
	return false;
}

#endif
