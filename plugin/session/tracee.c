#include "session/state.h"

#include "crash/crash.h"
#include "report/words.h"
#include "util/clock.h"

#include <signal.h>

void tracee_init(struct tracee *tracee, struct session *session, enum agent_task task)
{
	*tracee = (struct tracee){ .session = session, .task = task, .status = -1 };
	channel_init(&tracee->channel, -1);
	crash_site_init(&tracee->crash_site);
	graphs_init(&tracee->graphs);
}

void tracee_deinit(struct tracee *tracee)
{
	tracee_drop(tracee);
	arena_release(tracee->joining_arena);
	arena_release(tracee->hello_arena);
	stacks_deinit(&tracee->stacks);
	examination_destroy(tracee->examination);
	python_call_destroy(tracee->python_call);
	real_pass_deinit(&tracee->real_pass);
	crash_site_deinit(&tracee->crash_site);
	graphs_deinit(&tracee->graphs);
	report_release(tracee->report);
	error_destroy(tracee->trouble);
	error_destroy(tracee->failure);
	free(tracee->pause.reason);
	free(tracee->no_cuda);
	free(tracee->crash);
}

void tracee_note_trouble(struct tracee *tracee, struct error *error)
{
	struct tracee *owner = tracee->is_child ? tracee : &tracee->session->observed;
	if (owner->trouble)
		error_destroy(error);
	else
		owner->trouble = error;
}

struct graphs *tracee_graphs(struct tracee *tracee)
{
	return tracee->is_child ? &tracee->graphs : &tracee->session->observed.graphs;
}

char *tracee_name(const struct tracee *tracee)
{
	return process_in_words(tracee->number, "", -1);
}

bool tracee_read_running(const struct tracee *tracee, struct message *ret)
{
	return tracee->debugger && tracee->hello_arena &&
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
	tracee->attach_ms = 0;
	TRY(tracee_begin_capture(tracee));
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
	crash_site_take(&tracee->crash_site, &tracee->graphs, tracee->pid,
			running ? &now.running : NULL, pc, sp);
	tracee->crash_site.signal = tracee->hung ? 0 : tracee->latest_signal;
	if (!tracee->hung || tracee->crash)
		return;
	auto_free char *name = tracee_name(tracee);
	tracee->crash = xasprintf("%s hung for %lld s", name,
				  (long long)(clock_ms() - tracee->overdue_since_ms) / 1000);
}

struct error *tracee_start_debugger(struct tracee *tracee)
{
	struct debugger_listener listener = { tracee, on_attached, on_stopped, on_signalled,
					      on_sampled };
	TRY(debugger_create(tracee->session->options->debugger, &listener, &tracee->debugger));
	debugger_hold(tracee->debugger, tracee->session->held);
	return NULL;
}

struct error *tracee_dispatch(struct tracee *tracee)
{
	TRY(channel_dispatch(&tracee->channel, tracee_handle_message, tracee));
	if (!tracee->debugger)
		return NULL;
	TRY(debugger_dispatch(tracee->debugger));
	if (tracee->attach_ms && clock_ms() > tracee->attach_ms)
		return error_format("the debugger %s does not answer; is it gdb or cuda-gdb?",
				    debugger_path(tracee->debugger));
	return NULL;
}

void tracee_drop(struct tracee *tracee)
{
	debugger_destroy(take(tracee->debugger));
	channel_deinit(&tracee->channel);
	tracee->gone = true;
}

void tracee_let_go(struct tracee *tracee)
{
	if (tracee->debugger)
		debugger_detach(tracee->debugger);
	tracee_drop(tracee);
}

void tracee_hold(struct tracee *tracee, bool held)
{
	if (tracee->debugger)
		debugger_hold(tracee->debugger, held);
	else if (!tracee->gone && tracee->pid)
		kill(tracee->pid, held ? SIGSTOP : SIGCONT);
}
