// The last lines that a program printed. Escape sequences are dropped, and a carriage return starts
// its line again, as a progress bar expects. Other control characters are left to draw.h.
#pragma once

#include "util/buffer.h"

#include <stdbool.h>

enum scrollback_state {
	SCROLLBACK_TEXT,
	SCROLLBACK_ESCAPE,
	SCROLLBACK_SEQUENCE, // after ESC [
	SCROLLBACK_STRING,   // after ESC ] and its like
};

// A zeroed one is empty.
struct scrollback {
	char **lines;
	size_t count;
	struct buffer last; // not yet ended
	enum scrollback_state state;
	bool returned;
};

void scrollback_deinit(struct scrollback *scrollback);
// The bytes may be split anywhere.
void scrollback_feed(struct scrollback *scrollback, const char *bytes, size_t length);
size_t scrollback_count(const struct scrollback *scrollback);
const char *scrollback_line(const struct scrollback *scrollback, size_t line);
