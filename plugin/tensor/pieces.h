// Goes through a tensor in pieces, so that one in another process is never copied whole.
#pragma once

#include "tensor/tensor.h"

enum {
	PIECE_ELEMENTS = 1 << 18,
};

// Pieces that follow each other in flat order. They depend on the shape alone.
struct pieces {
	int64_t count;
	int dim;	  // along which they are cut; earlier ones have one index in each piece
	int64_t length;	  // along that
	int64_t per_line; // how many it takes to get along that
};

struct pieces pieces_of(const struct tensor *shape);
// A view of one of them. `*first_ret` gets the flat index of its first element.
struct tensor pieces_view(const struct pieces *pieces, const struct tensor *tensor, int64_t number,
			  int64_t *first_ret);

// A stretch of indices along one dimension, with all of the others.
struct slab {
	int64_t dim;
	int64_t start;
	int64_t length;
};

// With no slab, it is a view of the whole. A zeroed tensor stays so.
struct tensor slab_view(const struct slab *slab, const struct tensor *tensor);
// The flat index in the whole of an element of the slab.
int64_t slab_index(const struct slab *slab, const struct tensor *shape, int64_t index);

// Gives the same elements in this process: a view if they are here, and otherwise a copy. Whatever
// `*ret` held is freed first. False if they cannot be read.
bool tensor_fetch(const struct tensor *tensor, struct tensor *ret);

// A checksum of the elements in flat order. It detects accidents, not forgeries.
bool tensor_digest(const struct tensor *tensor, uint64_t *ret);
