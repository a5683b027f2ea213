#include "verdict/fault.h"

// clang-format off
CHOICE_TYPE(fault,
	[FAULT_VALUES] = "values",
	[FAULT_READ] = "read",
	[FAULT_OVERWRITTEN] = "overwritten",
	[FAULT_ZERO_SIGN] = "zero_sign",
	[FAULT_DTYPE] = "dtype",
	[FAULT_SHAPE] = "shape",
	[FAULT_STRIDES] = "strides",
	[FAULT_ALIAS] = "alias",
	[FAULT_IDENTITY] = "identity",
	[FAULT_INPUT_CHANGED] = "input_changed",
	[FAULT_NUMBER] = "number",
	[FAULT_DRAWS] = "draws",
	[FAULT_AMPLIFIED] = "amplified",
	[FAULT_UNPLACED] = "unplaced",
	[FAULT_UNEXPLAINED] = "unexplained",
	[FAULT_CAPTURED] = "captured",
	[FAULT_EXCEPTION] = "exception",
	[FAULT_OUT_OF_BOUNDS] = "out_of_bounds",
	[FAULT_SIGNAL] = "signal",
	[FAULT_HANG] = "hang",
	[FAULT_DEVICE] = "device");

CHOICE_TYPE(stage,
	[STAGE_DYNAMO] = "dynamo",
	[STAGE_TRACING] = "tracing",
	[STAGE_PASS] = "pass",
	[STAGE_CODEGEN] = "codegen",
	[STAGE_CACHE] = "cache");
