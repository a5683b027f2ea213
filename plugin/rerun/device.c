#include "rerun/device.h"

#include "debugger/gdb.h"
#include "debugger/transcript.h"
#include "process/helper.h"
#include "report/numbers.h"
#include "rerun/orders.h"

#include <inttypes.h>
#include <string.h>

#define PATTERN 0x0123456789abcdefLL

enum {
	// Steps that may pass in Triton's own inlined functions before the kernel's source returns.
	MAX_STEPS_ELSEWHERE = 200,
};

struct device {
	enum device_state state;
	const struct rerun_orders *orders;
	const struct located_message *found;
	struct interpreter interpreter;
	struct arena *ready_arena; // NULL until the helper is ready
	struct device_ready_message ready;
	char *block; // as cuda-gdb prints it
	char *path;
	struct mi_client *client;
	struct helper helper;
	bool attached;
	bool by_hand;
	bool reads_work;
	int steps_elsewhere;
	size_t line;
	char *note;
	struct buffer console;
};

static long long block_index(const struct device *device, size_t axis)
{
	const int64_t *index = list_at(device->found->block, axis);
	return index ? *index : 0;
}

// Consumes `note`.
static void set_note(struct device *device, char *note)
{
	free(device->note);
	device->note = note;
}

void device_end(struct device *device, const char *why)
{
	if (device->state == DEVICE_ENDED)
		return;
	set_note(device, xstrdup(why));
	device->state = DEVICE_ENDED;
	helper_kill(&device->helper);
	mi_client_destroy(take(device->client));
	helper_reap(&device->helper);
}

static struct error *expect_done(void *context, const struct mi_record *record)
{
	const struct device *device = context;
	if (!gdb_failed(record))
		return NULL;
	return error_format("%s: %s", device->path, mi_string(&record->value, "msg"));
}

static uint64_t value_of(const struct mi_record *record)
{
	return strtoull(mi_string(&record->value, "value"), NULL, 0);
}

// Only an expression reaches the device; MI's commands for memory read the host's.
static void read_device(struct device *device, mi_handler *on_reply, int64_t address, size_t size)
{
	static const char *const types[] = {
		[1] = "char", [2] = "short", [4] = "int", [8] = "long"
	};
	mi_client_send(device->client, on_reply,
		       "-data-evaluate-expression \"*(@global unsigned %s*)%#" PRIx64 "\"",
		       types[size], (uint64_t)address);
}

static const struct dtype *element_dtype(const struct device *device)
{
	const struct dtype *dtype = dtype_by_name(device->ready.dtype);
	return dtype && !dtype->part ? dtype : NULL;
}

static struct error *on_element(void *context, const struct mi_record *record)
{
	struct device *device = context;
	const struct dtype *dtype = element_dtype(device);
	uint64_t bits = value_of(record);
	device->state = DEVICE_STOPPED;
	set_note(device,
		 gdb_failed(record)
			 ? xstrdup("the element cannot be read")
			 : xasprintf("device memory now holds %s",
				     number_in_full(dtype, dtype_read(dtype, (char *)&bits)).text));
	return NULL;
}

// A read that does not reach the device still succeeds, so each stop tests one first.
static struct error *on_pattern(void *context, const struct mi_record *record)
{
	struct device *device = context;
	const struct dtype *dtype = element_dtype(device);
	device->reads_work = !gdb_failed(record) && value_of(record) == PATTERN;
	if (device->reads_work && dtype) {
		read_device(device, on_element, device->ready.element, dtype->size);
		return NULL;
	}
	set_note(device,
		 xstrdup(device->reads_work
				 ? "stopped on the device"
				 : "cuda-gdb reads device memory wrongly here; do not trust it"));
	device->state = DEVICE_STOPPED;
	return NULL;
}

// A --thread or --frame option would move the focus to the host.
static void step(struct device *device)
{
	device->state = DEVICE_BUSY;
	mi_client_send(device->client, expect_done, "-exec-next");
}

static struct error *on_device_stop(struct device *device, const struct mi_value *stop)
{
	const struct mi_value *frame = mi_find(stop, "frame");
	// When a warp ends, the focus goes to whichever is left.
	if (strcmp(mi_string(mi_find(stop, "CudaFocus"), "blockIdx"), device->block) != 0)
		return error_format(device->state == DEVICE_SEEKING
					    ? "cuda-gdb stopped elsewhere than in this block"
					    : "this block has run to its end");
	// While a breakpoint is there, every other block would stop a step.
	if (device->state == DEVICE_SEEKING)
		mi_client_send(device->client, expect_done, "-break-delete");
	device->state = DEVICE_BUSY;
	if (strstr(mi_string(frame, "file"), device->ready.file)) {
		device->line = strtoul(mi_string(frame, "line"), NULL, 10);
	} else if (!device->by_hand && device->steps_elsewhere++ < MAX_STEPS_ELSEWHERE) {
		step(device);
		return NULL;
	}
	device->steps_elsewhere = 0;
	read_device(device, on_pattern, device->ready.pattern, sizeof(uint64_t));
	return NULL;
}

static struct error *on_armed(void *context, const struct mi_record *record)
{
	struct device *device = context;
	TRY(expect_done(context, record));
	channel_send_held(&device->helper.channel);
	return NULL;
}

// The process has not loaded CUDA yet, which spares cuda-gdb a late attach to the device.
static void arm(struct device *device)
{
	auto_free char *name = gdb_quote(device->found->function);
	device->attached = true;
	gdb_stop_at_device_faults(device->client);
	// These need cuobjdump, which may be missing.
	mi_client_send(device->client, NULL, "-gdb-set cuda single_stepping_optimizations off");
	mi_client_send(device->client, expect_done,
		       "-break-insert -f -c \"blockIdx.x == %lld && blockIdx.y == %lld && "
		       "blockIdx.z == %lld\" %s",
		       block_index(device, 0), block_index(device, 1), block_index(device, 2),
		       name);
	mi_client_send(device->client, on_armed, "-exec-continue");
}

static struct error *on_event(void *context, const struct mi_record *record)
{
	struct device *device = context;
	if (device->by_hand)
		transcript_take(&device->console, record);
	// It says this as it kills a process whose device it cannot use.
	if (record->kind == MI_LOG && strstr(record->value.string, "fatal: "))
		return error_format("cuda-gdb cannot use this device (%.*s)",
				    (int)strcspn(record->value.string, "\n"), record->value.string);
	if (record->kind != MI_EXEC || strcmp(record->class, "stopped") != 0)
		return NULL;
	if (!device->attached) {
		arm(device);
		return NULL;
	}
	const char *fault = gdb_device_fault(&record->value);
	if (fault)
		return error_format("the device faulted: %s", fault);
	if (strncmp(mi_string(&record->value, "reason"), "exited", strlen("exited")) == 0)
		return error_format("the process ended under cuda-gdb");
	return on_device_stop(device, &record->value);
}

static struct error *on_attach(void *context, const struct mi_record *record)
{
	const struct device *device = context;
	return gdb_check_attach(device->path, record);
}

// The helper gets its orders once the breakpoint is set.
static void attach(struct device *device)
{
	union reply reply = { .rerun = *device->orders };
	const struct device_orders stepped = { device->found->way, PATTERN };
	reply.rerun.device = &stepped;
	channel_hold(&device->helper.channel, &reply);
	mi_client_send(device->client, on_attach, "-target-attach %d", (int)device->helper.traced);
}

static const char *why_no_stop(const struct device *device)
{
	return device->interpreter.virtual_gpu
		       ? "cuda-gdb did not stop on the device, which is virtual"
		       : "cuda-gdb did not stop on the device, as in some sandboxes";
}

static struct error *on_message(void *context, const struct message *message)
{
	struct device *device = context;
	if (message->event == EVENT_RERUN) {
		attach(device);
	} else if (message->event == EVENT_DEVICE_READY && !device->ready_arena) {
		device->ready_arena = arena_hold(message->arena);
		device->ready = message->device_ready;
		channel_reply(&device->helper.channel, NULL);
	} else if (message->event == EVENT_FINISHED) {
		return error_format("%s", device->state == DEVICE_SEEKING
						  ? why_no_stop(device)
						  : "the kernel has run to its end");
	} else {
		return message_out_of_turn(message);
	}
	return NULL;
}

static struct error *on_kind(void *context, const struct mi_record *record)
{
	struct device *device = context;
	if (!gdb_is_cuda(record))
		return error_format("stepping on the device needs cuda-gdb%s",
				    device->interpreter.virtual_gpu ? " and a real GPU" : "");
	return orders_start_helper(&device->helper, device->interpreter);
}

struct device *device_create(const struct rerun_orders *orders, const struct located_message *found,
			     struct interpreter interpreter, const char *debugger)
{
	struct device *device = xcalloc(1, sizeof(*device));
	device->orders = orders;
	device->found = found;
	device->interpreter = interpreter;
	record_clear(&device_ready_message_type, &device->ready);
	device->block = xasprintf("(%lld,%lld,%lld)", block_index(device, 0),
				  block_index(device, 1), block_index(device, 2));
	device->helper = (struct helper){ .on_message = on_message, .context = device };
	set_note(device, xstrdup("the debugger is on its way to this block"));
	auto_error struct error *err = gdb_find(debugger, true, &device->path);
	if (!err)
		err = gdb_start(device->path, true, on_event, device, &device->client);
	if (err) {
		device_end(device, err->message);
		return device;
	}
	mi_client_send(device->client, NULL, "-gdb-set confirm off");
	gdb_ask_kind(device->client, on_kind);
	return device;
}

void device_destroy(struct device *device)
{
	if (!device)
		return;
	device_end(device, "");
	arena_release(device->ready_arena);
	buffer_deinit(&device->console);
	free(device->block);
	free(device->path);
	free(device->note);
	free(device);
}

void device_pollfds(const struct device *device, struct pollfd *fds)
{
	fds[0] = helper_pollfd(&device->helper);
	fds[1] = device->client ? mi_client_pollfd(device->client) : (struct pollfd){ .fd = -1 };
}

static struct error *advance(struct device *device)
{
	TRY(mi_client_dispatch(device->client));
	if (!mi_client_is_open(device->client))
		return error_format("the debugger has ended");
	if (!device->helper.pid)
		return NULL;
	TRY(helper_dispatch(&device->helper));
	if (helper_is_listening(&device->helper))
		return NULL;
	// It may have said why since it was last read.
	TRY(mi_client_dispatch(device->client));
	return error_format("the process ended under cuda-gdb");
}

void device_dispatch(struct device *device)
{
	auto_error struct error *err = device->state == DEVICE_ENDED ? NULL : advance(device);
	if (err)
		device_end(device, err->message);
}

struct device_view device_view(const struct device *device)
{
	return (struct device_view){ device->state, device->line, device->reads_work, device->note,
				     buffer_text(&device->console) };
}

void device_next_line(struct device *device)
{
	if (device->state != DEVICE_STOPPED)
		return;
	device->by_hand = false;
	step(device);
}

static struct error *on_command(void *context, const struct mi_record *record)
{
	struct device *device = context;
	transcript_take(&device->console, record);
	if (strcmp(record->class, "running") != 0)
		device->state = DEVICE_STOPPED;
	return NULL;
}

void device_command(struct device *device, const char *command)
{
	if (device->state != DEVICE_STOPPED ||
	    !transcript_send(&device->console, device->client, on_command, command))
		return;
	device->by_hand = true;
	device->state = DEVICE_BUSY;
}
