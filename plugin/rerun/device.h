// Steps one block of a Triton kernel on the GPU, under cuda-gdb, in a process of its own.
//
// Nothing else depends on it. Whatever goes wrong ends only the stepping, with a sentence.
#pragma once

#include "process/script.h"
#include "protocol/helper_messages.h"

#include <poll.h>
#include <stdbool.h>

enum device_state {
	DEVICE_SEEKING,
	DEVICE_STOPPED,
	DEVICE_BUSY, // it has reached the block, and is between two stops
	DEVICE_ENDED,
};

// Borrowed until the next dispatch.
struct device_view {
	enum device_state state;
	size_t line;	  // that runs next; 0 before the first stop
	bool reads_work;  // a known pattern was read back from the device
	const char *note; // what memory holds now, or why it has ended
	const char *console;
};

struct device;

// It borrows all of its arguments but `debugger`, which may be NULL.
struct device *device_create(const struct rerun_orders *orders, const struct located_message *found,
			     struct interpreter interpreter, const char *debugger);
void device_destroy(struct device *device);

// Fills in two entries.
void device_pollfds(const struct device *device, struct pollfd *fds);
void device_dispatch(struct device *device);
struct device_view device_view(const struct device *device);

// These do nothing unless it is stopped.
void device_next_line(struct device *device);
void device_command(struct device *device, const char *command);
// Ends the stepping, with this sentence.
void device_end(struct device *device, const char *why);
