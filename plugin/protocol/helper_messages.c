#include "protocol/helper_messages.h"

// clang-format off
static CHOICE_TYPE(script_ending,
	[SCRIPT_PASSED] = "passed",
	[SCRIPT_FAILED] = "failed",
	[SCRIPT_BROKE] = "broke");

static RECORD_TYPE(way,
	NULLABLE(way, buffer),
	FIELD(way, at),
	FIELD(way, slot),
	FIELD(way, index));

static RECORD_TYPE(storage_in_file,
	FIELD(storage_in_file, bytes),
	NULLABLE(storage_in_file, at));

static RECORD_TYPE(device_orders,
	NESTED(device_orders, way, way),
	FIELD(device_orders, pattern));

RECORD_TYPE(rerun_orders,
	FIELD(rerun_orders, file),
	FIELD(rerun_orders, source),
	FIELD(rerun_orders, argtypes),
	LISTED(rerun_orders, taps, tap),
	FIELD(rerun_orders, options),
	FIELD(rerun_orders, arguments),
	LISTED(rerun_orders, storages, storage_in_file),
	FIELD(rerun_orders, sizes),
	NULLABLE(rerun_orders, triton),
	LISTED(rerun_orders, ways, way),
	NESTED(rerun_orders, device, device_orders));

RECORD_TYPE(ready_message,
	FIELD(ready_message, library),
	FIELD(ready_message, trap),
	FIELD(ready_message, watched),
	FIELD(ready_message, value));

static RECORD_TYPE(kernel_variable,
	FIELD(kernel_variable, name),
	FIELD(kernel_variable, dtype),
	FIELD(kernel_variable, bytes));

RECORD_TYPE(located_message,
	NESTED(located_message, way, way),
	FIELD(located_message, line),
	FIELD(located_message, block),
	FIELD(located_message, function),
	FIELD(located_message, value),
	LISTED(located_message, variables, kernel_variable));

RECORD_TYPE(device_ready_message,
	FIELD(device_ready_message, file),
	FIELD(device_ready_message, pattern),
	NULLABLE(device_ready_message, element),
	NULLABLE(device_ready_message, dtype));

RECORD_TYPE(crash_orders,
	NULLABLE(crash_orders, library),
	FIELD(crash_orders, source),
	FIELD(crash_orders, argtypes),
	FIELD(crash_orders, options),
	FIELD(crash_orders, offsets));

RECORD_TYPE(crash_line_message,
	NULLABLE(crash_line_message, line));

static RECORD_TYPE(input_file,
	FIELD(input_file, path),
	FIELD(input_file, start),
	FIELD(input_file, end));

RECORD_TYPE(fork_server_orders,
	LISTED(fork_server_orders, files, input_file),
	FIELD(fork_server_orders, environment));

RECORD_TYPE(idle_reply,
	FIELD(idle_reply, path));

RECORD_TYPE(idle_message,
	CHOICE(idle_message, ending, script_ending),
	NULLABLE(idle_message, why));
