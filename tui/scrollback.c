#include "scrollback.h"

#include <string.h>

enum {
	MAX_LINES = 10000,
	MAX_LINE_BYTES = 2048, // a longer line is split
	TAB = 8,
};

static void drop_lines(struct scrollback *scrollback, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(scrollback->lines[i]);
	scrollback->count -= count;
	for (size_t i = 0; i < scrollback->count; i++)
		scrollback->lines[i] = scrollback->lines[i + count];
}

void scrollback_deinit(struct scrollback *scrollback)
{
	drop_lines(scrollback, scrollback->count);
	free((void *)scrollback->lines);
	buffer_deinit(&scrollback->last);
	*scrollback = (struct scrollback){ 0 };
}

static void end_line(struct scrollback *scrollback)
{
	if (scrollback->count == 2 * (size_t)MAX_LINES)
		drop_lines(scrollback, MAX_LINES);
	*append(scrollback->lines, scrollback->count) = xstrdup(buffer_text(&scrollback->last));
	buffer_deinit(&scrollback->last);
}

static void add_character(struct scrollback *scrollback, char byte)
{
	struct buffer *last = &scrollback->last;
	if (scrollback->returned)
		buffer_deinit(last);
	scrollback->returned = false;
	// Only between characters, unless the bytes are not UTF-8 at all.
	if (last->length >= MAX_LINE_BYTES + ((byte & 0xc0) == 0x80 ? 4U : 0U))
		end_line(scrollback);
	if (byte == '\t')
		buffer_printf(last, "%*s", (int)(TAB - last->length % TAB), "");
	else if (byte)
		buffer_append(last, &byte, 1);
	else
		buffer_printf(last, "^@");
}

static enum scrollback_state after(struct scrollback *scrollback, char byte)
{
	// A sequence that is never ended hides no more than the rest of its line.
	if (byte == '\n') {
		end_line(scrollback);
		scrollback->returned = false;
		return SCROLLBACK_TEXT;
	}
	if (byte == '\033')
		return SCROLLBACK_ESCAPE;
	switch (scrollback->state) {
	case SCROLLBACK_ESCAPE:
		if (byte == '[' || (byte >= ' ' && byte <= '/'))
			return byte == '[' ? SCROLLBACK_SEQUENCE : SCROLLBACK_ESCAPE;
		return byte && strchr("]PX^_", byte) ? SCROLLBACK_STRING : SCROLLBACK_TEXT;
	case SCROLLBACK_SEQUENCE:
		return byte >= '@' && byte <= '~' ? SCROLLBACK_TEXT : SCROLLBACK_SEQUENCE;
	case SCROLLBACK_STRING:
		return byte == '\a' ? SCROLLBACK_TEXT : SCROLLBACK_STRING;
	case SCROLLBACK_TEXT:
		break;
	}
	if (byte == '\r')
		scrollback->returned = true;
	else
		add_character(scrollback, byte);
	return SCROLLBACK_TEXT;
}

void scrollback_feed(struct scrollback *scrollback, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		scrollback->state = after(scrollback, bytes[i]);
}

size_t scrollback_count(const struct scrollback *scrollback)
{
	return scrollback->count + (scrollback->last.length > 0);
}

const char *scrollback_line(const struct scrollback *scrollback, size_t line)
{
	return line < scrollback->count ? scrollback->lines[line] : buffer_text(&scrollback->last);
}
