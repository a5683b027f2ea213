// The adapter's framing, and the slices that a client may ask it to evaluate. Requests go no
// further, since "launch" starts programs. The first byte gives the size of the pieces.
#include "fuzzer.h"

#include "dap/slice.h"
#include "dap/wire.h"

#include <string.h>
#include <sys/param.h>

static void evaluate(const char *expression)
{
	static const float values[2 * 3 * 4];
	const struct tensor tensor = { .dtype = dtype_by_name("float32"),
				       .n_dims = 3,
				       .sizes = { 2, 3, 4 },
				       .strides = { 12, 4, 1 },
				       .data = (const char *)values };
	struct sides sides = { .compiled = tensor, .eager = tensor };
	auto_error struct error *err = sides_settle(&sides);
	struct slice slice = slice_whole(&sides);
	for (const char *at = expression + strcspn(expression, "["); !err && *at == '[';)
		err = slice_apply(&slice, &at);
	if (!err)
		free(slice_in_words(&slice, SIDE_DIFFERENCE, 30));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	// A closed wire composes its answers, and writes none.
	struct wire wire = { .closed = true };
	auto_error struct error *err = NULL;
	for (size_t at = 1; at < length && !err; at += bytes[0] + 1U) {
		buffer_append(&wire.received, bytes + at, MIN(bytes[0] + 1U, length - at));
		for (json_t *request; !(err = wire_take_request(&wire, &request)) && request;) {
			evaluate(field_string(field(request, "arguments"), "expression"));
			wire_respond(&wire, request, NULL);
			json_decref(request);
		}
	}
	wire_deinit(&wire);
	auto_buffer struct buffer whole = { 0 };
	buffer_append(&whole, bytes, length);
	evaluate(buffer_text(&whole));
	return 0;
}
