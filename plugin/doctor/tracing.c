// The debugger, and whether it may trace a child of ours.
#include "doctor/doctor.h"

#include "debugger/debugger.h"
#include "util/clock.h"
#include "util/process.h"

#include <signal.h>
#include <sys/prctl.h>

enum {
	PATIENCE_MS = 60000,
	TICK_MS = 100,
};

static struct error *on_attached(void *context)
{
	*(bool *)context = true;
	return NULL;
}

// The copy of this process never calls it, so it is a safe place for the marker's breakpoint.
static struct error *on_stopped(void *context, uint64_t address)
{
	(void)context;
	(void)address;
	return NULL;
}

static struct error *start_idler(pid_t *ret)
{
	pid_t parent = getpid();
	int ends[2];
	if (pipe(ends) < 0)
		return error_errno("cannot make a pipe");
	*ret = fork();
	if (*ret == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_PTRACER, (unsigned long)parent, 0, 0, 0);
		close(ends[1]);
		for (;;)
			pause();
	}
	close(ends[1]);
	char nothing;
	bool started = *ret > 0 && read(ends[0], &nothing, 1) == 0;
	close(ends[0]);
	return started ? NULL : error_errno("cannot start a process");
}

static struct error *attach(struct debugger *debugger, pid_t pid, const bool *attached)
{
	debugger_attach(debugger, pid, (uintptr_t)on_stopped);
	for (int64_t deadline = clock_ms() + PATIENCE_MS; !*attached;) {
		struct pollfd fd = debugger_pollfd(debugger);
		poll(&fd, 1, TICK_MS);
		TRY(debugger_dispatch(debugger));
		if (clock_ms() > deadline)
			return error_format("%s does not answer; is it gdb or cuda-gdb?",
					    debugger_path(debugger));
	}
	return NULL;
}

void doctor_check_debugger(struct doctor *doctor)
{
	bool attached = false;
	struct debugger_listener listener = { .context = &attached,
					      .attached = on_attached,
					      .stopped = on_stopped };
	struct debugger *debugger = NULL;
	pid_t idler = 0;
	auto_error struct error *err = start_idler(&idler);
	if (!err)
		err = debugger_create(doctor->options->debugger, &listener, &debugger);
	if (!err)
		err = attach(debugger, idler, &attached);
	bool answered = debugger && debugger_kind(debugger);
	if (answered)
		doctor_say(doctor, HEALTH_OK, "debugger", "%s, %s", debugger_kind(debugger),
			   debugger_path(debugger));
	if (err)
		doctor_say(doctor, HEALTH_FAILED, answered ? "ptrace" : "debugger", "%s",
			   err->message);
	else
		doctor_say(doctor, HEALTH_OK, "ptrace", "the debugger can attach");
	debugger_destroy(debugger);
	if (idler > 0)
		process_kill(idler);
}
