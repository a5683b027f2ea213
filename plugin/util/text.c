#include "util/text.h"

#include "util/buffer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

size_t text_decode(const unsigned char *bytes, uint32_t *code_ret)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	if (bytes[0] < 0x80) {
		*code_ret = bytes[0];
		return 1;
	}
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		return 0;
	*code_ret = code;
	return length;
}

bool text_is_control(uint32_t code)
{
	bool separates = code == 0x2028 || code == 0x2029;
	bool directs = code == 0x61c || code == 0x200e || code == 0x200f ||
		       (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || separates || directs;
}

static char *text_clean(const char *text, bool keep_controls)
{
	struct buffer clean = { 0 };
	while (*text) {
		uint32_t code;
		size_t length = text_decode((const unsigned char *)text, &code);
		if (!length)
			buffer_append(&clean, TEXT_REPLACEMENT, strlen(TEXT_REPLACEMENT));
		else if (!keep_controls && text_is_control(code))
			buffer_append(&clean, "?", 1);
		else
			buffer_append(&clean, text, length);
		text += length ? length : 1;
	}
	return buffer_take(&clean);
}

char *text_valid(const char *text)
{
	return text_clean(text, true);
}

char *text_printable(const char *text)
{
	return text_clean(text, false);
}

char *text_for_shell(const char *text)
{
	static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				   "0123456789_-+./,:@%";
	if (*text && !text[strspn(text, safe)])
		return xstrdup(text);
	auto_free char *printable = text_printable(text);
	bool escapes = strcmp(printable, text) != 0;
	struct buffer word = { 0 };
	buffer_printf(&word, escapes ? "$'" : "'");
	for (const char *at = text; *at; at++) {
		if (escapes && !strchr(safe, *at))
			buffer_printf(&word, "\\x%02x", (unsigned char)*at);
		else
			buffer_printf(&word, *at == '\'' ? "%c\\''" : "%c", *at);
	}
	buffer_printf(&word, "'");
	return buffer_take(&word);
}

void lines_init(struct lines *lines, const char *text)
{
	*lines = (struct lines){ 0 };
	if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
		text += 3;
	while (*text) {
		size_t length = strcspn(text, "\r\n");
		char *line = xcalloc(length + 1, 1);
		*append(lines->items, lines->count) = memcpy(line, text, length);
		text += length;
		text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != '\0';
	}
}

void lines_deinit(struct lines *lines)
{
	for (size_t i = 0; i < lines->count; i++)
		free(lines->items[i]);
	free((void *)lines->items);
	*lines = (struct lines){ 0 };
}

struct count_text text_count(int64_t count)
{
	char digits[21];
	int length = snprintf(digits, sizeof(digits), "%" PRId64, count);
	struct count_text grouped = { 0 };
	char *out = grouped.text;
	for (int i = 0; i < length; i++) {
		if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return grouped;
}
