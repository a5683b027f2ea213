#include "debugger/transcript.h"

#include "debugger/gdb.h"

#include <string.h>

enum {
	MAX_BYTES = 1 << 20,
};

// These would read their further lines from the MI stream.
static bool takes_more_lines(const char *command)
{
	static const char *const always[] = { "commands", "define", "document", "if", "while" };
	static const char *const alone[] = { "python", "py", "pi", "python-interactive",
					     "guile",  "gr", "!",  "shell" };
	command += strspn(command, " ");
	size_t length = strcspn(command, " ");
	bool has_argument = command[length + strspn(command + length, " ")] != '\0';
	auto_free char *word = xasprintf("%.*s", (int)length, command);
	bool takes = false;
	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		takes |= strcmp(word, always[i]) == 0;
	for (size_t i = 0; i < ARRAY_SIZE(alone); i++)
		takes |= !has_argument && strcmp(word, alone[i]) == 0;
	return takes;
}

bool transcript_send(struct buffer *transcript, struct mi_client *client, mi_handler *on_reply,
		     const char *command)
{
	buffer_printf(transcript, "(gdb) %s\n", command);
	if (takes_more_lines(command)) {
		buffer_printf(transcript,
			      "Commands of several lines do not work at this prompt.\n");
		return false;
	}
	auto_free char *quoted = gdb_quote(command);
	mi_client_send(client, on_reply, "-interpreter-exec console %s", quoted);
	return true;
}

void transcript_take(struct buffer *transcript, const struct mi_record *record)
{
	if (record->kind == MI_CONSOLE || record->kind == MI_INVALID)
		buffer_printf(transcript, "%s%s", record->value.string,
			      record->kind == MI_INVALID ? "\n" : "");
	else if (record->kind == MI_RESULT && gdb_failed(record))
		buffer_printf(transcript, "%s\n", mi_string(&record->value, "msg"));
	if (transcript->length > MAX_BYTES)
		buffer_drop(transcript, transcript->length - MAX_BYTES / 2);
}
