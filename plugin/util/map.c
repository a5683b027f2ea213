#include "util/map.h"

#include "util/json.h"

void map_deinit(struct map *map)
{
	json_decref(map->table);
	map->table = NULL;
}

int64_t map_get(const struct map *map, const char *key)
{
	return field_integer(map->table, key, -1);
}

void map_set(struct map *map, const char *key, int64_t value)
{
	if (!map->table)
		map->table = json_object();
	json_object_set_new_nocheck(map->table, key, json_integer(value));
}

void map_remove(struct map *map, const char *key)
{
	json_object_del(map->table, key);
}

bool map_add(struct map *map, const char *key)
{
	if (json_object_get(map->table, key))
		return false;
	map_set(map, key, (int64_t)map_count(map));
	return true;
}

size_t map_count(const struct map *map)
{
	return json_object_size(map->table);
}
