#include "report/print.h"

#include "util/buffer.h"
#include "util/text.h"

#include <string.h>

enum {
	WIDTH = 100,
};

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
	size_t room = (size_t)(WIDTH - indent);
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

char *place_in_words(const json_t *place)
{
	struct buffer words = { 0 };
	const char *op = field_string(place, "op");
	if (strcmp(field_string(place, "phase"), "backward") == 0)
		buffer_printf(&words, "the gradient of ");
	buffer_printf(&words, "%s", *op ? op : "an output");
	const char *module = field_string(place, "module");
	bool has_line = field(place, "line") != NULL;
	if (has_line)
		buffer_printf(&words, " (%s:%lld", basename(field_string(place, "file")),
			      (long long)field_integer(place, "line", 0));
	if (*module)
		buffer_printf(&words, "%smodule %s", has_line ? ", " : " (", module);
	if (has_line || *module)
		buffer_printf(&words, ")");
	return buffer_take(&words);
}

char *call_in_words(const json_t *place)
{
	struct buffer words = { 0 };
	if (field(place, "graph"))
		buffer_printf(&words, "graph %lld", (long long)field_integer(place, "graph", 0));
	if (field(place, "call"))
		buffer_printf(&words, ", call %lld", (long long)field_integer(place, "call", 0));
	if (strcmp(field_string(place, "phase"), "backward") == 0)
		buffer_printf(&words, ", backward");
	return buffer_take(&words);
}
