// Makes text from outside safe to store and to show. Every result belongs to the caller.
#pragma once

#include "util/alloc.h"

#include <stdint.h>

// Replaces bytes that are not UTF-8 with U+FFFD.
char *text_valid(const char *text);
// Also replaces control characters, newlines among them, with '?'.
char *text_printable(const char *text);

struct count_text {
	char text[28];
};

// 65536 becomes "65,536".
struct count_text text_count(int64_t count);

static inline const char *text_plural(int64_t count)
{
	return count == 1 ? "" : "s";
}
