// Says in words which elements of a tensor are wrong. Each result belongs to the caller.
#pragma once

#include "tensor/pieces.h"
#include "verdict/unexplained.h"

// Where the wrong elements lie, gathered from the slabs of one tensor. A zeroed one is empty.
struct damage_map {
	int64_t parts;		    // wrong real numbers
	int64_t elements;	    // wrong elements
	int64_t first;		    // the flat index of the first one added
	bool *hit[TENSOR_MAX_DIMS]; // for each axis, the indices at which something is wrong
};

void damage_map_deinit(struct damage_map *map);
// `wrong` has indices within `slab`, which is NULL for the whole.
void damage_map_add(struct damage_map *map, const struct tensor *shape, const struct slab *slab,
		    const struct unexplained *wrong);

// "every batch but the first", "the last 6 columns", "element [2, 5] alone".
char *damage_describe(const struct tensor *shape, const struct damage_map *map);
// "written with row stride 1617, read with 1632"; or NULL if that is not what happened.
char *damage_describe_stride(const struct tensor *read, const struct tensor *written,
			     const struct unexplained *wrong);
