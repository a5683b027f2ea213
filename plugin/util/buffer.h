// A growing run of bytes, always followed by a NUL. A zeroed buffer is empty and ready.
#pragma once

#include "util/alloc.h"

struct buffer {
	char *data;
	size_t length;
	size_t capacity;
};

void buffer_deinit(struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
// Removes the first `length` bytes.
void buffer_drop(struct buffer *buffer, size_t length);
// Borrowed until the buffer next changes. Never NULL.
const char *buffer_text(const struct buffer *buffer);
// Hands the bytes to the caller and leaves the buffer empty. Never NULL.
char *buffer_take(struct buffer *buffer);

#define auto_buffer __attribute__((cleanup(buffer_deinit)))
