// A hash table from texts to numbers, which also serves as a set. A zeroed one is empty.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map {
	struct json_t *table;
};

void map_deinit(struct map *map);
#define auto_map __attribute__((cleanup(map_deinit)))

// -1 if the key is not there.
int64_t map_get(const struct map *map, const char *key);
void map_set(struct map *map, const char *key, int64_t value);
void map_remove(struct map *map, const char *key);
// Adds a key that is not there yet, with the count of those before it. Returns whether it was new.
bool map_add(struct map *map, const char *key);
size_t map_count(const struct map *map);
