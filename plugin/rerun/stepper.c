#include "rerun/stepper.h"

#include "debugger/gdb.h"
#include "debugger/transcript.h"
#include "process/remote.h"
#include "util/buffer.h"

#include <inttypes.h>
#include <string.h>

enum {
	MAX_VARIABLE_BYTES = 4096,
};

enum stepper_state {
	STEPPER_IDLE,
	STEPPER_ATTACHING,
	STEPPER_RUNNING,
	STEPPER_READING,
	STEPPER_STOPPED,
	STEPPER_DONE,
};

struct stepper {
	char *path;
	struct mi_client *client;
	const struct listing *listing;
	enum stepper_state state;
	pid_t pid;
	uint64_t marker;
	char *stem; // of the debug build's library and source
	bool armed;
	bool at_element;
	bool by_hand; // the user's own command ran last, so its stop is left where it is
	int64_t thread;
	size_t frame;
	size_t line;
	struct locals locals;
	size_t reading; // which of them
	uint64_t address;
	struct buffer console;
};

static struct error *expect_done(void *context, const struct mi_record *record)
{
	const struct stepper *stepper = context;
	if (!gdb_failed(record) || stepper->state == STEPPER_DONE)
		return NULL;
	return error_format("%s: %s", stepper->path, mi_string(&record->value, "msg"));
}

static void evaluate(struct stepper *stepper, mi_handler *on_reply, const char *before,
		     const char *after)
{
	mi_client_send(stepper->client, on_reply,
		       "-data-evaluate-expression --thread %" PRId64 " --frame %zu \"%s%s%s\"",
		       stepper->thread, stepper->frame, before,
		       stepper->locals.items[stepper->reading].name, after);
}

static void read_local(struct stepper *stepper);

static struct error *on_text(void *context, const struct mi_record *record)
{
	struct stepper *stepper = context;
	stepper->locals.items[stepper->reading++].text =
		xstrdup(mi_string(&record->value, gdb_failed(record) ? "msg" : "value"));
	read_local(stepper);
	return NULL;
}

static struct error *on_size(void *context, const struct mi_record *record)
{
	struct stepper *stepper = context;
	struct local *local = &stepper->locals.items[stepper->reading];
	size_t size = strtoull(mi_string(&record->value, "value"), NULL, 0);
	local->bytes = xcalloc(MAX_VARIABLE_BYTES, 1);
	auto_error struct error *err = NULL;
	if (!size || size > MAX_VARIABLE_BYTES ||
	    (err = remote_read(stepper->pid, stepper->address, local->bytes, size))) {
		evaluate(stepper, on_text, "", "");
		return NULL;
	}
	local->lanes = size / local->dtype->size;
	stepper->reading++;
	read_local(stepper);
	return NULL;
}

static struct error *on_address(void *context, const struct mi_record *record)
{
	struct stepper *stepper = context;
	stepper->address = strtoull(mi_string(&record->value, "value"), NULL, 0);
	evaluate(stepper, on_size, "sizeof(", ")");
	return NULL;
}

// The debugger shows a vector as 64-bit integers, so its bytes are read instead.
static void read_local(struct stepper *stepper)
{
	if (stepper->reading == stepper->locals.count)
		stepper->state = STEPPER_STOPPED;
	else if (stepper->locals.items[stepper->reading].dtype)
		evaluate(stepper, on_address, "(unsigned long)&", "");
	else
		evaluate(stepper, on_text, "", "");
}

static struct error *on_variables(void *context, const struct mi_record *record)
{
	struct stepper *stepper = context;
	locals_init(&stepper->locals, mi_find(&record->value, "variables"), stepper->listing,
		    stepper->at_element ? stepper->line : stepper->line - 1);
	stepper->reading = 0;
	read_local(stepper);
	return NULL;
}

// 0 for a frame elsewhere, such as in the Python bindings that follow the kernel in its file.
static size_t line_in_kernel(const struct stepper *stepper, const struct mi_value *frame)
{
	size_t line = strtoul(mi_string(frame, "line"), NULL, 10);
	bool ours = strstr(mi_string(frame, "file"), stepper->stem) != NULL;
	return ours && line <= stepper->listing->lines.count ? line : 0;
}

static void resume(struct stepper *stepper, const char *command, size_t frame)
{
	stepper->state = STEPPER_RUNNING;
	mi_client_send(stepper->client, expect_done, "%s --thread %" PRId64 " --frame %zu", command,
		       stepper->thread, frame);
}

static struct error *on_frames(void *context, const struct mi_record *record)
{
	struct stepper *stepper = context;
	const struct mi_value *stack = mi_find(&record->value, "stack");
	locals_deinit(&stepper->locals);
	stepper->line = 0;
	for (size_t i = 0; stack && i < stack->n_items && !stepper->line; i++) {
		stepper->line = line_in_kernel(stepper, &stack->items[i]);
		stepper->frame = i;
	}
	if (!stepper->line && stepper->at_element)
		return error_format("%s finds no line of the kernel on the stack", stepper->path);
	if (!stepper->line && stepper->by_hand)
		stepper->state = STEPPER_STOPPED;
	else if (!stepper->line)
		resume(stepper, "-exec-continue", 0);
	else if (stepper->frame && !stepper->by_hand)
		resume(stepper, "-exec-finish", stepper->frame - 1);
	else
		mi_client_send(stepper->client, on_variables,
			       "-stack-list-variables --thread %" PRId64
			       " --frame %zu --simple-values",
			       stepper->thread, stepper->frame);
	return NULL;
}

static void look_around(struct stepper *stepper)
{
	stepper->state = STEPPER_READING;
	mi_client_send(stepper->client, on_frames, "-stack-list-frames --thread %" PRId64 " 0 31",
		       stepper->thread);
}

static struct error *on_first_continue(void *context, const struct mi_record *record)
{
	struct stepper *stepper = context;
	stepper->armed = true;
	return expect_done(context, record);
}

// The shim and OpenMP lie on the stack too, and are needed to unwind it.
static void arm(struct stepper *stepper)
{
	auto_free char *command =
		xasprintf("sharedlibrary %s\\|libdiverge-shim\\|lib[gi]*omp", stepper->stem);
	auto_free char *quoted = gdb_quote(command);
	mi_client_send(stepper->client, expect_done, "-interpreter-exec console %s", quoted);
	mi_client_send(stepper->client, expect_done, "-break-insert -t *%#" PRIx64,
		       stepper->marker);
	mi_client_send(stepper->client, on_first_continue, "-exec-continue");
	stepper->state = STEPPER_RUNNING;
	stepper->at_element = true;
}

static struct error *on_event(void *context, const struct mi_record *record)
{
	struct stepper *stepper = context;
	if (stepper->by_hand)
		transcript_take(&stepper->console, record);
	if (record->kind != MI_EXEC || strcmp(record->class, "stopped") != 0)
		return NULL;
	if (strncmp(mi_string(&record->value, "reason"), "exited", strlen("exited")) == 0) {
		stepper->state = STEPPER_DONE;
	} else if (stepper->state == STEPPER_ATTACHING) {
		arm(stepper);
	} else if (stepper->state == STEPPER_RUNNING) {
		stepper->thread = strtoll(mi_string(&record->value, "thread-id"), NULL, 10);
		look_around(stepper);
	}
	return NULL;
}

struct error *stepper_create(const char *debugger, const struct listing *listing,
			     struct stepper **ret)
{
	struct stepper *stepper = xcalloc(1, sizeof(*stepper));
	stepper->listing = listing;
	struct error *err = gdb_find(debugger, false, &stepper->path);
	if (!err)
		err = gdb_start(stepper->path, true, on_event, stepper, &stepper->client);
	if (err)
		stepper_destroy(stepper);
	else
		*ret = stepper;
	return err;
}

void stepper_destroy(struct stepper *stepper)
{
	if (!stepper)
		return;
	mi_client_destroy(stepper->client);
	locals_deinit(&stepper->locals);
	buffer_deinit(&stepper->console);
	free(stepper->stem);
	free(stepper->path);
	free(stepper);
}

static struct error *on_attach(void *context, const struct mi_record *record)
{
	const struct stepper *stepper = context;
	return gdb_check_attach(stepper->path, record);
}

void stepper_attach(struct stepper *stepper, pid_t pid, uint64_t marker, const char *library)
{
	stepper->state = STEPPER_ATTACHING;
	stepper->pid = pid;
	stepper->marker = marker;
	stepper->stem = xasprintf("%.*s", (int)strcspn(library, "."), library);
	mi_client_send(stepper->client, NULL, "-gdb-set confirm off");
	mi_client_send(stepper->client, on_attach, "-target-attach %d", (int)pid);
}

struct pollfd stepper_pollfd(const struct stepper *stepper)
{
	return mi_client_pollfd(stepper->client);
}

struct error *stepper_dispatch(struct stepper *stepper)
{
	TRY(mi_client_dispatch(stepper->client));
	return mi_client_is_open(stepper->client) ? NULL : error_format("the debugger has ended");
}

struct stepper_view stepper_view(const struct stepper *stepper)
{
	return (struct stepper_view){
		.armed = stepper->armed,
		.stopped = stepper->state == STEPPER_STOPPED,
		.can_step = true,
		.line = stepper->line,
		.at_element = stepper->at_element,
		.locals = &stepper->locals,
		.console = buffer_text(&stepper->console),
	};
}

static void move_on(struct stepper *stepper, const char *command)
{
	if (stepper->state != STEPPER_STOPPED)
		return;
	stepper->by_hand = stepper->at_element = false;
	resume(stepper, command, 0);
}

void stepper_next_line(struct stepper *stepper)
{
	move_on(stepper, "-exec-next");
}

void stepper_continue(struct stepper *stepper)
{
	move_on(stepper, "-exec-continue");
}

static struct error *on_command(void *context, const struct mi_record *record)
{
	struct stepper *stepper = context;
	transcript_take(&stepper->console, record);
	if (strcmp(record->class, "running") == 0)
		stepper->at_element = false;
	else if (stepper->state == STEPPER_RUNNING)
		look_around(stepper);
	return NULL;
}

void stepper_command(struct stepper *stepper, const char *command)
{
	if (stepper->state != STEPPER_STOPPED ||
	    !transcript_send(&stepper->console, stepper->client, on_command, command))
		return;
	stepper->by_hand = true;
	stepper->state = STEPPER_RUNNING;
}
