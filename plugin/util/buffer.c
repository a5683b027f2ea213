#include "util/buffer.h"

#include <string.h>

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
	if (!buffer->data || buffer->capacity - buffer->length <= length) {
		buffer->capacity = (buffer->length + length + 16) * 2;
		buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
	}
	memcpy(buffer->data + buffer->length, bytes, length);
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *text = xvasprintf(format, arguments);
	va_end(arguments);
	buffer_append(buffer, text, strlen(text));
}

void buffer_drop(struct buffer *buffer, size_t length)
{
	if (!length)
		return;
	buffer->length -= length;
	memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
	char *text = buffer->data ? buffer->data : xstrdup("");
	*buffer = (struct buffer){ 0 };
	return text;
}
