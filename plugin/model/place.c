#include "model/place.h"

const struct place nowhere = { .op = "",
			       .file = "",
			       .line = -1,
			       .module = "",
			       .call = { -1, -1, PHASE_UNKNOWN },
			       .op_index = -1 };

static bool is_itself(const void *place)
{
	return ((const struct place *)place)->itself;
}

// clang-format off
CHOICE_TYPE(phase, [PHASE_FORWARD] = "forward", [PHASE_BACKWARD] = "backward");

RECORD_TYPE(call_key,
	NULLABLE(call_key, graph),
	FIELD_AS(call_key, number, "call", &integer_or_null_type),
	CHOICE(call_key, phase, phase));

RECORD_TYPE(place,
	NULLABLE(place, op),
	NULLABLE(place, file),
	NULLABLE(place, line),
	FIELD(place, module),
	FLATTENED(place, call, call_key),
	NULLABLE(place, op_index),
	FIELD(place, itself, .due = is_itself));

RECORD_TYPE(source_line,
	FIELD(source_line, file),
	FIELD(source_line, line));

RECORD_TYPE(occasion,
	NULLABLE(occasion, step, OPTIONAL),
	NULLABLE(occasion, test, OPTIONAL),
	NESTED(occasion, own_line, source_line, OPTIONAL));
