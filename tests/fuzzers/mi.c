// The first byte gives the size of the pieces that the rest arrives in.
#include "fuzzer.h"

#include "debugger/gdb.h"
#include "debugger/mi_parser.h"
#include "debugger/transcript.h"

#include <sys/param.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct mi_parser *parser = mi_parser_create();
	auto_buffer struct buffer shown = { 0 };
	for (size_t at = 1; at < length; at += bytes[0] + 1U) {
		mi_parser_feed(parser, (const char *)bytes + at, MIN(bytes[0] + 1U, length - at));
		for (struct mi_record *record; (record = mi_parser_next(parser));) {
			gdb_device_fault(&record->value);
			gdb_is_cuda(record);
			transcript_take(&shown, record);
			mi_record_destroy(record);
		}
	}
	mi_parser_destroy(parser);
	return 0;
}
