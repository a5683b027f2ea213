// Small allocations, which abort on failure, and the scope guards that release resources.
// Anything sized by a tensor uses malloc() and handles failure.
#pragma once

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *old, size_t count, size_t size);
char *xstrdup(const char *string);
char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

// Returns `array`, with room for one more than the `count` items that it holds.
void *xgrow(void *array, size_t count, size_t size);

// Appends a zeroed item to a heap array and yields a pointer to it.
#define append(array, count)                                                                       \
	((array) = xgrow((array), (count), sizeof(*(array))), &(array)[(count)++])

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_pointer(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

#define auto_free __attribute__((cleanup(free_pointer)))
#define auto_close __attribute__((cleanup(close_pointer)))

// Moves a pointer out of its owner.
#define take(pointer)                                                                              \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}
