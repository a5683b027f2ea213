#include "report/print.h"

#include "util/text.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
	WIDTH = 100,
	LEAST_WIDTH = 50,
};

int print_width(FILE *out)
{
	struct winsize size;
	if (ioctl(fileno(out), TIOCGWINSZ, &size) < 0 || size.ws_col < LEAST_WIDTH)
		return WIDTH;
	return MIN(size.ws_col, WIDTH);
}

void print_line(FILE *out, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *raw = xvasprintf(format, arguments);
	va_end(arguments);
	auto_free char *line = text_printable(raw);
	size_t length = strlen(line);
	while (length && line[length - 1] == ' ')
		length--;
	fprintf(out, "%.*s\n", (int)length, line);
}

// A word that is longer than the room is not broken.
static size_t line_length(const char *text, size_t room)
{
	size_t length = strnlen(text, room + 1);
	if (length <= room)
		return length;
	const char *space = memrchr(text, ' ', room + 1);
	return space ? (size_t)(space - text) : strcspn(text, " ");
}

void print_paragraph(FILE *out, const char *first, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *text = xvasprintf(format, arguments);
	va_end(arguments);

	int indent = (int)strlen(first);
	size_t room = (size_t)(print_width(out) - indent);
	const char *rest = text;
	do {
		size_t length = line_length(rest, room);
		print_line(out, "%-*s%.*s", indent, rest == text ? first : "", (int)length, rest);
		rest += length + strspn(rest + length, " ");
	} while (*rest);
}

int print_height(int width, const char *first, const char *text)
{
	size_t indent = strlen(first);
	size_t lines = 0;
	do {
		size_t length = line_length(text, (size_t)width - indent);
		lines += 1 + (MAX(indent + length, 1) - 1) / (size_t)width;
		text += length + strspn(text + length, " ");
	} while (*text);
	return (int)lines;
}
