// The agent's messages. One that is accepted must be accepted again as diverge would write it.
#include "fuzzer.h"

#include "protocol/message.h"
#include "util/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	auto_message struct message message = { 0 };
	auto_error struct error *err = message_decode((const char *)bytes, length, &message);
	if (err)
		return 0;
	const struct type *type = event_types[message.event].message;
	auto_json json_t *written = record_write(type, &message.about);
	// An op's null file and line are left out, as the origins file has it.
	enum read_mode mode = message.event == EVENT_GRAPH ? READ_STORED : READ_STRICT;
	err = record_read(type, written, mode, message.arena, &message.about);
	if (err)
		abort();
	return 0;
}
