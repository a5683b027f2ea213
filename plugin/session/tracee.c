#include "session/state.h"

#include "crash/crash.h"
#include "process/script.h"
#include "util/clock.h"
#include "util/keeper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

void tracee_init(struct tracee *tracee, struct session *session, enum agent_task task)
{
	*tracee = (struct tracee){ .session = session, .task = task };
	channel_init(&tracee->channel, -1);
	crash_site_init(&tracee->crash_site);
}

void tracee_deinit(struct tracee *tracee)
{
	tracee_kill(tracee);
	channel_deinit(&tracee->channel);
	arena_release(tracee->hello_arena);
	stacks_deinit(&tracee->stacks);
	examination_destroy(tracee->examination);
	python_call_destroy(tracee->python_call);
	real_pass_deinit(&tracee->real_pass);
	crash_site_deinit(&tracee->crash_site);
	free(tracee->no_cuda);
	free(tracee->crash);
}

bool tracee_read_running(const struct tracee *tracee, struct message *ret)
{
	return tracee->task == TASK_OBSERVE && tracee->pid &&
	       crash_read_running(tracee->pid, (uint64_t)tracee->hello.running, ret);
}

struct launch_site tracee_launch(const struct tracee *tracee)
{
	return (struct launch_site){ tracee->real_pass.site, tracee->real_pass.launch };
}

static struct error *on_attached(void *context)
{
	struct tracee *tracee = context;
	struct session *session = tracee->session;
	TRY(session_begin(session, tracee));
	struct hello_reply reply = { tracee->task, session->options->seed,
				     session->descendants.address, session->options->calls };
	channel_reply(&tracee->channel, &(union reply){ .hello = reply });
	return NULL;
}

static struct error *on_stopped(void *context, uint64_t address)
{
	struct tracee *tracee = context;
	if (address == (uint64_t)tracee->hello.marker)
		return real_pass_at_marker(&tracee->real_pass, tracee->debugger, tracee->pid,
					   (uint64_t)tracee->hello.stop);
	tracee->real_pass.entries++;
	return NULL;
}

static bool on_signalled(void *context, int signal)
{
	struct tracee *tracee = context;
	// One from the terminal is on its way to the script before we hear of it.
	if (signal == SIGINT && !(tracee->session->interrupted && stacks_answered(&tracee->stacks)))
		stacks_ask(&tracee->stacks);
	if (signal == SIGINT || tracee->examination)
		return false;
	tracee->latest_signal = signal;
	// A handler such as faulthandler's raises the signal again, from elsewhere.
	auto_message struct message now = { 0 };
	if (tracee_read_running(tracee, &now))
		return !crash_site_is_at(&tracee->crash_site, &now.running);
	return !tracee->crash_site.library;
}

static void on_sampled(void *context, uint64_t pc, uint64_t sp)
{
	struct tracee *tracee = context;
	auto_message struct message now = { 0 };
	bool running = tracee_read_running(tracee, &now);
	crash_site_take(&tracee->crash_site, &tracee->session->graphs, tracee->pid,
			running ? &now.running : NULL, pc, sp);
	tracee->crash_site.signal = tracee->hung ? 0 : tracee->latest_signal;
	if (!tracee->hung || tracee->crash)
		return;
	tracee->crash = xasprintf("the script hung for %lld s",
				  (long long)(clock_ms() - tracee->overdue_since_ms) / 1000);
	session_stop(tracee->session, NULL, SIGKILL);
}

struct error *tracee_start(struct tracee *tracee, int streams)
{
	const struct session_options *options = tracee->session->options;
	struct debugger_listener listener = { tracee, on_attached, on_stopped, on_signalled,
					      on_sampled };
	if (tracee->task == TASK_OBSERVE)
		TRY(debugger_create(options->debugger, &listener, &tracee->debugger));
	int fd;
	TRY(script_start(options, streams, &tracee->keeper, &fd));
	channel_init(&tracee->channel, fd);
	return NULL;
}

struct error *tracee_dispatch(struct tracee *tracee)
{
	TRY(channel_dispatch(&tracee->channel, tracee_handle_message, tracee));
	return tracee->debugger ? debugger_dispatch(tracee->debugger) : NULL;
}

bool tracee_reap(struct tracee *tracee)
{
	if (!tracee->keeper || waitpid(tracee->keeper, &tracee->status, WNOHANG) != tracee->keeper)
		return false;
	tracee->keeper = 0;
	return true;
}

void tracee_signal(const struct tracee *tracee, int signal)
{
	if (tracee->keeper)
		kill(tracee->keeper, signal == SIGKILL ? KEEPER_SIGNAL : signal);
}

void tracee_kill(struct tracee *tracee)
{
	tracee_signal(tracee, SIGKILL);
	// A traced process is not ours to reap until its tracer has let go.
	debugger_destroy(take(tracee->debugger));
	if (tracee->keeper)
		TEMP_FAILURE_RETRY(waitpid(tracee->keeper, &tracee->status, 0));
	tracee->keeper = 0;
	channel_close(&tracee->channel);
}

void tracee_hold(struct tracee *tracee, bool held)
{
	if (tracee->debugger)
		debugger_hold(tracee->debugger, held);
	else if (tracee->keeper && tracee->pid)
		kill(tracee->pid, held ? SIGSTOP : SIGCONT);
}
