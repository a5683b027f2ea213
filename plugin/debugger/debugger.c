#include "debugger/debugger.h"

#include "debugger/gdb.h"
#include "debugger/transcript.h"
#include "util/buffer.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

enum debugger_state {
	DEBUGGER_IDLE,
	DEBUGGER_ATTACHING,
	DEBUGGER_ATTACHED,
	DEBUGGER_DONE, // the process has exited
};

enum hold {
	HOLD_NONE,
	HOLD_COMING,
	HOLD_REACHED,
};

enum question {
	QUESTION_NONE,
	QUESTION_ASKED,
	QUESTION_ANSWERED,
};

struct debugger {
	char *path;
	const char *kind;
	bool is_cuda;
	struct mi_client *client;
	struct debugger_listener listener;
	enum debugger_state state;
	pid_t pid;
	int status; // how the process ended; or -1
	bool wants_hold;
	bool wants_sample;
	enum hold hold;
	enum question question;
	struct buffer answer;
	uint64_t marker;
	uint64_t address;	   // of the latest stop
	struct buffer breakpoints; // the numbers of those on kernels, each after a space
	char *last_words;	   // the last line that was not MI
};

static struct error *expect_done(void *context, const struct mi_record *record)
{
	const struct debugger *debugger = context;
	if (!gdb_failed(record) || debugger->state == DEBUGGER_DONE)
		return NULL;
	return error_format("%s: %s", debugger->path, mi_string(&record->value, "msg"));
}

static struct error *on_attach(void *context, const struct mi_record *record)
{
	const struct debugger *debugger = context;
	return gdb_check_attach(debugger->path, record);
}

static struct error *on_first_continue(void *context, const struct mi_record *record)
{
	struct debugger *debugger = context;
	TRY(expect_done(context, record));
	return debugger->listener.attached(debugger->listener.context);
}

static const struct {
	const char *name;
	int number;
} watched_signals[] = {
	{ "SIGSEGV", SIGSEGV }, { "SIGBUS", SIGBUS },	{ "SIGILL", SIGILL },
	{ "SIGFPE", SIGFPE },	{ "SIGABRT", SIGABRT }, { "SIGINT", SIGINT },
};

static int watched_signal(const struct mi_value *stop)
{
	for (size_t i = 0; i < ARRAY_SIZE(watched_signals); i++)
		if (strcmp(mi_string(stop, "signal-name"), watched_signals[i].name) == 0)
			return watched_signals[i].number;
	return 0;
}

static struct error *on_stack_pointer(void *context, const struct mi_record *record)
{
	struct debugger *debugger = context;
	bool held = debugger->hold == HOLD_REACHED;
	debugger->listener.sampled(debugger->listener.context, debugger->address,
				   strtoull(mi_string(&record->value, "value"), NULL, 0));
	if (held)
		debugger_hold(debugger, debugger->wants_hold);
	else
		mi_client_send(debugger->client, expect_done, "-exec-continue");
	return NULL;
}

static void sample(struct debugger *debugger)
{
	mi_client_send(debugger->client, on_stack_pointer, "-data-evaluate-expression $sp");
}

// Interrupting would send SIGINT, which is the script's. SIGSTOP is ours only during a hold.
static struct error *on_ready_to_hold(void *context, const struct mi_record *record)
{
	const struct debugger *debugger = context;
	TRY(expect_done(context, record));
	if (debugger->state == DEBUGGER_ATTACHED)
		kill(debugger->pid, SIGSTOP);
	return NULL;
}

void debugger_hold(struct debugger *debugger, bool held)
{
	debugger->wants_hold = held;
	if (debugger->state != DEBUGGER_ATTACHED)
		return;
	if (held && debugger->hold == HOLD_NONE) {
		debugger->hold = HOLD_COMING;
		mi_client_send(debugger->client, on_ready_to_hold, "handle SIGSTOP stop nopass");
	} else if (!held && debugger->hold == HOLD_REACHED) {
		debugger->hold = HOLD_NONE;
		mi_client_send(debugger->client, expect_done, "-exec-continue");
		mi_client_send(debugger->client, expect_done, "handle SIGSTOP nostop noprint pass");
	}
}

void debugger_sample(struct debugger *debugger)
{
	bool held = debugger->wants_hold;
	debugger->wants_sample = debugger->hold != HOLD_REACHED;
	if (debugger->hold == HOLD_REACHED) {
		sample(debugger);
		return;
	}
	debugger_hold(debugger, true);
	debugger->wants_hold = held;
}

// Each stop that is an end gives the status in its own way. gdb writes an exit code in octal.
static int wait_status(const struct mi_value *stop)
{
	const char *name = mi_string(stop, "signal-name");
	if (strncmp(name, "SIG", strlen("SIG")) != 0)
		return W_EXITCODE((int)strtol(mi_string(stop, "exit-code"), NULL, 8), 0);
	name += strlen("SIG");
	for (int number = 1; number < NSIG; number++)
		if (sigabbrev_np(number) ? strcmp(name, sigabbrev_np(number)) == 0
					 : strtol(name, NULL, 10) == number)
			return number;
	return SIGKILL;
}

static struct error *on_stop(struct debugger *debugger, const struct mi_value *stop)
{
	const char *reason = mi_string(stop, "reason");
	debugger->address = strtoull(mi_string(mi_find(stop, "frame"), "addr"), NULL, 0);
	if (strncmp(reason, "exited", strlen("exited")) == 0) {
		debugger->state = DEBUGGER_DONE;
		debugger->status = wait_status(stop);
	} else if (debugger->state == DEBUGGER_ATTACHING) {
		debugger->state = DEBUGGER_ATTACHED;
		mi_client_send(debugger->client, expect_done, "-break-insert *%#" PRIx64,
			       debugger->marker);
		for (size_t i = 0; i < ARRAY_SIZE(watched_signals); i++)
			mi_client_send(debugger->client, expect_done, "handle %s stop pass",
				       watched_signals[i].name);
		if (debugger->is_cuda)
			gdb_keep_off_device(debugger->client);
		mi_client_send(debugger->client, on_first_continue, "-exec-continue");
		debugger_hold(debugger, debugger->wants_hold);
	} else if (debugger->hold == HOLD_COMING &&
		   strcmp(mi_string(stop, "signal-name"), "SIGSTOP") == 0) {
		debugger->hold = HOLD_REACHED;
		if (debugger->wants_sample)
			sample(debugger);
		else
			debugger_hold(debugger, debugger->wants_hold);
		debugger->wants_sample = false;
	} else if (watched_signal(stop) && debugger->listener.signalled &&
		   debugger->listener.signalled(debugger->listener.context, watched_signal(stop))) {
		sample(debugger);
	} else {
		if (strcmp(reason, "breakpoint-hit") == 0)
			TRY(debugger->listener.stopped(debugger->listener.context,
						       debugger->address));
		mi_client_send(debugger->client, expect_done, "-exec-continue");
	}
	return NULL;
}

static struct error *on_event(void *context, const struct mi_record *record)
{
	struct debugger *debugger = context;
	if (debugger->question == QUESTION_ASKED)
		transcript_take(&debugger->answer, record);
	if (record->kind == MI_EXEC && strcmp(record->class, "stopped") == 0)
		return on_stop(debugger, &record->value);
	if (record->kind == MI_NOTIFY && strcmp(record->class, "thread-group-exited") == 0 &&
	    strcmp(mi_string(&record->value, "id"), "i1") == 0 &&
	    debugger->state == DEBUGGER_ATTACHED)
		debugger->state = DEBUGGER_DONE;
	// After an exec, gdb fails to put the marker's breakpoint back, and stops without saying
	// so.
	if (record->kind == MI_NOTIFY && strcmp(record->class, "library-unloaded") == 0 &&
	    strstr(mi_string(&record->value, "id"), "/libdiverge-shim.so") &&
	    debugger->state == DEBUGGER_ATTACHED) {
		mi_client_send(debugger->client, NULL, "-break-delete");
		mi_client_send(debugger->client, NULL, "-exec-continue");
	}
	if (record->kind == MI_INVALID) {
		free(debugger->last_words);
		debugger->last_words = xstrdup(record->value.string);
	}
	return NULL;
}

static struct error *on_kind(void *context, const struct mi_record *record)
{
	struct debugger *debugger = context;
	debugger->kind = gdb_is_cuda(record) ? "cuda-gdb" : "gdb";
	debugger->is_cuda = gdb_is_cuda(record);
	return NULL;
}

struct error *debugger_create(const char *name, const struct debugger_listener *listener,
			      struct debugger **ret)
{
	struct debugger *debugger = xcalloc(1, sizeof(*debugger));
	debugger->listener = *listener;
	debugger->status = -1;
	struct error *err = gdb_find(name, false, &debugger->path);
	if (!err)
		err = gdb_start(debugger->path, false, on_event, debugger, &debugger->client);
	if (err) {
		debugger_destroy(debugger);
		return err;
	}
	gdb_ask_kind(debugger->client, on_kind);
	*ret = debugger;
	return NULL;
}

void debugger_destroy(struct debugger *debugger)
{
	if (!debugger)
		return;
	mi_client_destroy(debugger->client);
	buffer_deinit(&debugger->breakpoints);
	buffer_deinit(&debugger->answer);
	free(debugger->last_words);
	free(debugger->path);
	free(debugger);
}

const char *debugger_path(const struct debugger *debugger)
{
	return debugger->path;
}

const char *debugger_kind(const struct debugger *debugger)
{
	return debugger->kind;
}

void debugger_attach(struct debugger *debugger, pid_t pid, uint64_t marker)
{
	debugger->state = DEBUGGER_ATTACHING;
	debugger->pid = pid;
	debugger->marker = marker;
	mi_client_send(debugger->client, on_attach, "-target-attach %d", (int)pid);
}

void debugger_detach(struct debugger *debugger)
{
	if (debugger->state == DEBUGGER_ATTACHING || debugger->state == DEBUGGER_ATTACHED)
		mi_client_quit(debugger->client);
	// The signal of a hold may still be on its way.
	if (debugger->hold != HOLD_NONE && debugger->state == DEBUGGER_ATTACHED)
		kill(debugger->pid, SIGCONT);
}

bool debugger_is_alive(const struct debugger *debugger)
{
	return mi_client_is_open(debugger->client);
}

bool debugger_saw_end(const struct debugger *debugger, int *ret)
{
	if (debugger->status >= 0)
		*ret = debugger->status;
	return debugger->status >= 0;
}

static struct error *on_breakpoint(void *context, const struct mi_record *record)
{
	struct debugger *debugger = context;
	TRY(expect_done(context, record));
	buffer_printf(&debugger->breakpoints, " %s",
		      mi_string(mi_find(&record->value, "bkpt"), "number"));
	return NULL;
}

void debugger_break_at(struct debugger *debugger, uint64_t address)
{
	mi_client_send(debugger->client, on_breakpoint, "-break-insert *%#" PRIx64, address);
}

void debugger_clear(struct debugger *debugger)
{
	if (debugger->breakpoints.length)
		mi_client_send(debugger->client, expect_done, "-break-delete%s",
			       debugger->breakpoints.data);
	buffer_deinit(&debugger->breakpoints);
}

static struct error *on_answer(void *context, const struct mi_record *record)
{
	struct debugger *debugger = context;
	transcript_take(&debugger->answer, record);
	debugger->question = QUESTION_ANSWERED;
	return NULL;
}

bool debugger_ask(struct debugger *debugger, const char *command)
{
	if (debugger->question != QUESTION_NONE)
		return false;
	bool sent = transcript_send(&debugger->answer, debugger->client, on_answer, command);
	debugger->question = sent ? QUESTION_ASKED : QUESTION_ANSWERED;
	return true;
}

char *debugger_take_answer(struct debugger *debugger)
{
	if (debugger->question != QUESTION_ANSWERED)
		return NULL;
	debugger->question = QUESTION_NONE;
	return buffer_take(&debugger->answer);
}

struct pollfd debugger_pollfd(const struct debugger *debugger)
{
	return mi_client_pollfd(debugger->client);
}

struct error *debugger_dispatch(struct debugger *debugger)
{
	TRY(mi_client_dispatch(debugger->client));
	if (mi_client_is_open(debugger->client) || debugger->state == DEBUGGER_DONE)
		return NULL;
	return error_format("the debugger %s ended unexpectedly%s%s", debugger->path,
			    debugger->last_words ? ": " : "",
			    debugger->last_words ? debugger->last_words : "");
}
