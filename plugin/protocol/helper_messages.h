// The messages from the helper processes: a rerun, the search for a crash's line, and extract's
// fork server. See common.h.
#pragma once

#include "protocol/common.h"

enum script_ending {
	SCRIPT_NOT_RUN,
	SCRIPT_PASSED,
	SCRIPT_FAILED,
	SCRIPT_BROKE,
};

struct way {
	struct json_t *buffer;
	struct numbers at;
	int64_t slot;
	int64_t index;
};

struct storage_in_file {
	int64_t bytes;
	int64_t at;
};

struct device_orders {
	struct way way;
	int64_t pattern;
};

struct rerun_orders {
	struct numbers file;
	const char *source;
	struct texts argtypes;
	struct taps taps;
	struct json_t *options;
	struct json_t *arguments;
	LIST(struct storage_in_file) storages;
	struct numbers sizes;
	struct json_t *triton;
	LIST(struct way) ways;
	const struct device_orders *device;
};

struct ready_message {
	const char *library;
	int64_t trap;
	bool watched;
	const char *value;
};

struct kernel_variable {
	const char *name;
	const char *dtype;
	struct numbers bytes;
};

struct located_message {
	struct way way;
	int64_t line;
	struct numbers block;
	const char *function;
	const char *value;
	LIST(struct kernel_variable) variables;
};

struct device_ready_message {
	const char *file;
	int64_t pattern;
	int64_t element;
	const char *dtype;
};

struct crash_orders {
	const char *library;
	const char *source;
	struct texts argtypes;
	struct json_t *options;
	struct numbers offsets;
};

struct crash_line_message {
	int64_t line;
};

struct input_file {
	struct numbers path;
	int64_t start;
	int64_t end;
};

struct fork_server_orders {
	LIST(struct input_file) files;
	struct json_t *environment;
};

struct idle_reply {
	const char *path;
};

struct idle_message {
	enum script_ending ending;
	const char *why;
};

extern const struct type rerun_orders_type, ready_message_type, located_message_type,
	device_ready_message_type, crash_orders_type, crash_line_message_type,
	fork_server_orders_type, idle_reply_type, idle_message_type;
