#include "util/alloc.h"

#include <stdio.h>
#include <string.h>

static void *present(void *pointer)
{
	if (!pointer) {
		fputs("diverge: out of memory\n", stderr);
		abort();
	}
	return pointer;
}

void *xcalloc(size_t count, size_t size)
{
	return present(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return present(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *string)
{
	return present(strdup(string));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *string;
	return present(vasprintf(&string, format, arguments) < 0 ? NULL : string);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *string = xvasprintf(format, arguments);
	va_end(arguments);
	return string;
}

void *xgrow(void *array, size_t count, size_t size)
{
	// The capacity is implied: the smallest power of two that holds `count`.
	if ((count & (count - 1)) == 0)
		array = xreallocarray(array, count * 2, size);
	memset((char *)array + count * size, 0, size);
	return array;
}
