#include "util/arena.h"

#include "util/json.h"
#include "util/list.h"

#include <string.h>

// Each allocation is a block of its own, so that AddressSanitizer sees its bounds.
struct arena {
	size_t holders;
	struct arena *parent;
	LIST(void *) blocks;
	json_t *documents;
};

struct arena *arena_create(struct arena *parent)
{
	struct arena *arena = xcalloc(1, sizeof(*arena));
	*arena = (struct arena){ .holders = 1, .parent = parent ? arena_hold(parent) : NULL };
	return arena;
}

struct arena *arena_hold(struct arena *arena)
{
	arena->holders++;
	return arena;
}

void arena_release(struct arena *arena)
{
	if (!arena || --arena->holders)
		return;
	foreach (block, arena->blocks)
		free(*block);
	free(arena->blocks.items);
	json_decref(arena->documents);
	arena_release(arena->parent);
	free(arena);
}

static void *adopt(struct arena *arena, void *block)
{
	*list_add(arena->blocks) = block;
	return block;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	return adopt(arena, xcalloc(count, size));
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
	void *copy = arena_alloc(arena, count, size);
	return count ? memcpy(copy, items, count * size) : copy;
}

const char *arena_text(struct arena *arena, const char *text)
{
	return *text ? adopt(arena, xstrdup(text)) : "";
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);
	return adopt(arena, text);
}

json_t *arena_keep_json(struct arena *arena, json_t *document)
{
	if (!arena->documents)
		arena->documents = json_array();
	json_array_append(arena->documents, document);
	return document;
}
