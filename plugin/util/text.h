// Makes text from outside safe to store and to show. Every result belongs to the caller.
#pragma once

#include "util/alloc.h"

#include <stdbool.h>
#include <stdint.h>

#define TEXT_REPLACEMENT "\xef\xbf\xbd" // U+FFFD

// Returns the length of the character at `bytes`, or 0 if it is not valid UTF-8.
size_t text_decode(const unsigned char *bytes, uint32_t *code_ret);
// Whether a character acts on the text around it: it ends a line, commands a terminal, or changes
// the direction of writing.
bool text_is_control(uint32_t code);
// Replaces each byte that is not UTF-8 with U+FFFD.
char *text_valid(const char *text);
// Also replaces each such control with '?', so that the text is one line and shows as it is.
char *text_printable(const char *text);

// One word of a shell's command, on one line. One with a control character needs bash's $'...'.
char *text_for_shell(const char *text);

// A list that owns its texts. A zeroed one is empty.
struct lines {
	char **items;
	size_t count;
};

// Splits a text into lines, without their endings or a byte-order mark.
void lines_init(struct lines *lines, const char *text);
void lines_deinit(struct lines *lines);
#define auto_lines __attribute__((cleanup(lines_deinit)))

struct count_text {
	char text[28];
};

// 65536 becomes "65,536".
struct count_text text_count(int64_t count);

static inline const char *text_plural(int64_t count)
{
	return count == 1 ? "" : "s";
}
