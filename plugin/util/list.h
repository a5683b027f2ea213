// A list is its items and their count. A zeroed one is empty.
#pragma once

#include "util/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LIST(type)                                                                                 \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
	}

// How any list is laid out, for code that does not know the type of its items. Copy it in and out.
struct any_list {
	char *items;
	size_t count;
};

struct numbers {
	int64_t *items;
	size_t count;
};

// It does not own the texts. One that does is a struct lines.
struct texts {
	const char **items;
	size_t count;
};

static inline bool numbers_equal(struct numbers a, struct numbers b)
{
	return a.count == b.count &&
	       (!a.count || memcmp(a.items, b.items, a.count * sizeof(*a.items)) == 0);
}

// Declares `item`, a pointer to each item in turn.
#define foreach(item, list)                                                                        \
	for (typeof(*(list).items) *(item) = (list).items;                                         \
	     (list).count && (item) < (list).items + (list).count; (item)++)

// A pointer to an item; NULL if the index is out of range, as a negative one is.
#define list_at(list, index)                                                                       \
	({                                                                                         \
		size_t index_ = (size_t)(index);                                                   \
		index_ < (list).count ? &(list).items[index_] : NULL;                              \
	})

// Appends a zeroed item to a list on the heap, and yields a pointer to it.
#define list_add(list) append((list).items, (list).count)

// Drops an item, and moves the later ones down.
#define list_remove(list, index)                                                                   \
	memmove((void *)&(list).items[index], (const void *)&(list).items[(index) + 1],            \
		(--(list).count - (index)) * sizeof(*(list).items))
