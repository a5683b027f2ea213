// Goes through a tensor in pieces, so that one in another process is never copied whole.
#pragma once

#include "tensor/tensor.h"

enum {
	PIECE_ELEMENTS = 1 << 18,
};

// The pieces follow each other in flat order, and depend on the shape alone.
int64_t pieces_count(const struct tensor *shape);

struct piece_reader {
	// The caller sets these two, and zeroes the rest.
	const struct tensor *tensor;
	int64_t end; // no piece from this one on will be asked for

	// The latest piece, in this process, and the flat index of its first element.
	struct tensor piece;
	int64_t first;
	// Where a piece's elements lie far apart, several are read together.
	struct tensor group;
	int64_t group_start;
	int64_t group_end;
};

void piece_reader_deinit(struct piece_reader *reader);
#define auto_piece_reader __attribute__((cleanup(piece_reader_deinit)))
// Ask for them in order. False if it cannot be read.
bool piece_reader_read(struct piece_reader *reader, int64_t number);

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
