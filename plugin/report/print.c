#include "report/print.h"

#include "util/text.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
	WIDTH = 100,
	LEAST_WIDTH = 50,
};

static int width_of(FILE *out)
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

void print_paragraph(FILE *out, const char *first, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *text = xvasprintf(format, arguments);
	va_end(arguments);

	int indent = (int)strlen(first);
	size_t room = (size_t)(width_of(out) - indent);
	const char *rest = text;
	do {
		size_t length = strlen(rest);
		if (length > room) {
			const char *space = memrchr(rest, ' ', room + 1);
			length = space ? (size_t)(space - rest) : strcspn(rest, " ");
		}
		print_line(out, "%-*s%.*s", indent, rest == text ? first : "", (int)length, rest);
		rest += length + strspn(rest + length, " ");
	} while (*rest);
}
