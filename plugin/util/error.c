#include "util/error.h"

#include <errno.h>
#include <string.h>

static struct error *error_create(const char *cause, const char *format, va_list arguments)
	PRINTF_LIKE(2, 0);

static struct error *error_create(const char *cause, const char *format, va_list arguments)
{
	struct error *error = xcalloc(1, sizeof(*error));
	auto_free char *words = xvasprintf(format, arguments);
	error->message = cause ? xasprintf("%s: %s", words, cause) : take(words);
	return error;
}

struct error *error_format(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct error *error = error_create(NULL, format, arguments);
	va_end(arguments);
	return error;
}

struct error *error_errno(const char *format, ...)
{
	const char *cause = strerror(errno);
	va_list arguments;
	va_start(arguments, format);
	struct error *error = error_create(cause, format, arguments);
	va_end(arguments);
	return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	va_list arguments;
	va_start(arguments, format);
	struct error *longer = error_create(error->message, format, arguments);
	va_end(arguments);
	error_destroy(error);
	return longer;
}

void error_destroy(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}
