// Memory that is freed all at once, when its last holder lets go. Records live in one.
#pragma once

#include "util/alloc.h"

struct arena;
struct json_t;

// It holds `parent`, which may be NULL, so its records may point into that.
struct arena *arena_create(struct arena *parent);
struct arena *arena_hold(struct arena *arena);
// NULL is ignored.
void arena_release(struct arena *arena);

static inline void arena_release_pointer(struct arena **arena)
{
	arena_release(*arena);
}

#define auto_arena __attribute__((cleanup(arena_release_pointer)))

// Zeroed, and never NULL.
void *arena_alloc(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);
const char *arena_text(struct arena *arena, const char *text);
const char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
// Keeps a reference to a document, and returns it.
struct json_t *arena_keep_json(struct arena *arena, struct json_t *document);

// Yields a pointer to a copy of a value.
#define arena_new(arena, value)                                                                    \
	({                                                                                         \
		__auto_type value_ = (value);                                                      \
		(typeof(value_) *)arena_copy(arena, &value_, 1, sizeof(value_));                   \
	})

// Makes a list empty, with room for `room` items.
#define arena_list(arena, list, room)                                                              \
	((list).count = 0, (list).items = arena_alloc(arena, room, sizeof(*(list).items)))
