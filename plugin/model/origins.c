#include "model/origins.h"

// clang-format off
static RECORD_TYPE(python_frame,
	FIELD(python_frame, file),
	FIELD(python_frame, line),
	FIELD(python_frame, function));

RECORD_TYPE(op_origin,
	FIELD(op_origin, op),
	FIELD(op_origin, module),
	FIELD(op_origin, name),
	LISTED(op_origin, stack, python_frame),
	NULLABLE(op_origin, file, OPTIONAL),
	NULLABLE(op_origin, line, OPTIONAL));

RECORD_TYPE(tap,
	FIELD(tap, line),
	FIELD(tap, variable),
	FIELD(tap, slot),
	FIELD(tap, value),
	NULLABLE(tap, op),
	FIELD(tap, read),
	NULLABLE(tap, reader),
	FIELD(tap, text));

static RECORD_TYPE(store,
	FIELD(store, argument),
	FIELD(store, value),
	NULLABLE(store, op));

RECORD_TYPE(launch_origins,
	FIELD(launch_origins, line),
	FIELD(launch_origins, argtypes),
	LISTED(launch_origins, taps, tap),
	LISTED(launch_origins, stores, store));

RECORD_TYPE(origins,
	LISTED(origins, ops, op_origin),
	FIELD(origins, options),
	LISTED(origins, launches, launch_origins));
