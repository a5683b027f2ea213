// A function that can fail returns one of these; NULL is success. The caller owns it.
#pragma once

#include "util/alloc.h"

struct error {
	char *message;
};

struct error *error_format(const char *format, ...) PRINTF_LIKE(1, 2);
// Ends the message with the words for the current errno.
struct error *error_errno(const char *format, ...) PRINTF_LIKE(1, 2);
// Puts words in front of `error` and returns it. NULL stays NULL.
struct error *error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_destroy(struct error *error);

static inline void error_destroy_pointer(struct error **error)
{
	error_destroy(*error);
}

#define auto_error __attribute__((cleanup(error_destroy_pointer)))

// Returns from the calling function if `call` fails.
#define TRY(call)                                                                                  \
	do {                                                                                       \
		struct error *failure_ = (call);                                                   \
		if (failure_)                                                                      \
			return failure_;                                                           \
	} while (0)
