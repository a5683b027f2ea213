#include "tensor/pieces.h"

#include "tensor/shares.h"

#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
	// Reading a run of another process's memory takes as long as copying this many bytes more.
	RUN_BYTES = 1024,
	MOST_IN_A_GROUP = 32,
};

struct pieces {
	int64_t count;
	int dim;	  // along which they are cut; earlier ones have one index in each piece
	int64_t length;	  // along that
	int64_t per_line; // how many it takes to get along that
};

static struct pieces pieces_of(const struct tensor *shape)
{
	if (tensor_count(shape) <= PIECE_ELEMENTS)
		return (struct pieces){ .count = 1, .dim = -1 };
	struct pieces pieces = { .dim = shape->n_dims - 1 };
	int64_t inner = 1;
	while (inner * shape->sizes[pieces.dim] <= PIECE_ELEMENTS)
		inner *= shape->sizes[pieces.dim--];
	pieces.length = PIECE_ELEMENTS / inner;
	pieces.count = pieces.per_line = howmany(shape->sizes[pieces.dim], pieces.length);
	for (int d = 0; d < pieces.dim; d++)
		pieces.count *= shape->sizes[d];
	return pieces;
}

int64_t pieces_count(const struct tensor *shape)
{
	return pieces_of(shape).count;
}

static int64_t first_index(const struct pieces *pieces, const struct tensor *shape, int64_t number)
{
	int64_t first = number / pieces->per_line * shape->sizes[pieces->dim] +
			number % pieces->per_line * pieces->length;
	for (int d = pieces->dim + 1; d < shape->n_dims; d++)
		first *= shape->sizes[d];
	return first;
}

static int64_t group_size(const struct pieces *pieces, const struct tensor *tensor)
{
	int64_t stride = tensor->strides[pieces->dim];
	int64_t run = MAX(1, pieces->length * stride * (int64_t)tensor->dtype->size);
	return tensor->read && stride ? MIN(howmany(RUN_BYTES, run), MOST_IN_A_GROUP) : 1;
}

static bool read_group(struct piece_reader *reader, const struct pieces *pieces, int64_t number)
{
	const struct tensor *tensor = reader->tensor;
	int64_t at = number % pieces->per_line;
	int64_t count = MIN(group_size(pieces, tensor), reader->end - number);
	count = MIN(count, pieces->per_line - at);
	struct tensor view = slab_view(NULL, tensor);
	view.data = tensor_element(tensor, first_index(pieces, tensor, number));
	for (int d = 0; d < pieces->dim; d++)
		view.sizes[d] = 1;
	view.sizes[pieces->dim] =
		MIN(count * pieces->length, tensor->sizes[pieces->dim] - at * pieces->length);
	bool read = tensor_fetch(&view, &reader->group);
	reader->group_start = number;
	reader->group_end = read ? number + count : number;
	return read;
}

bool piece_reader_read(struct piece_reader *reader, int64_t number)
{
	struct pieces pieces = pieces_of(reader->tensor);
	if (pieces.dim < 0)
		return tensor_fetch(reader->tensor, &reader->piece);
	reader->first = first_index(&pieces, reader->tensor, number);
	if (number >= reader->group_end && !read_group(reader, &pieces, number))
		return false;
	int64_t start = (number - reader->group_start) * pieces.length;
	int64_t left = reader->group.sizes[pieces.dim] - start;
	reader->piece = slab_view(&(struct slab){ pieces.dim, start, MIN(pieces.length, left) },
				  &reader->group);
	return true;
}

void piece_reader_deinit(struct piece_reader *reader)
{
	tensor_deinit(&reader->piece);
	tensor_deinit(&reader->group);
}

struct tensor slab_view(const struct slab *slab, const struct tensor *tensor)
{
	struct tensor view = *tensor;
	view.owned = NULL;
	if (slab && tensor->dtype) {
		view.data += (size_t)(slab->start * view.strides[slab->dim]) * view.dtype->size;
		view.sizes[slab->dim] = slab->length;
	}
	return view;
}

int64_t slab_index(const struct slab *slab, const struct tensor *shape, int64_t index)
{
	if (!slab)
		return index;
	int64_t inner = 1;
	for (int64_t d = slab->dim + 1; d < shape->n_dims; d++)
		inner *= shape->sizes[d];
	int64_t line = slab->length * inner;
	return (index / line * shape->sizes[slab->dim] + slab->start) * inner + index % line;
}

// The copy has its dimensions in the same order in memory, so that it is read in long runs.
bool tensor_fetch(const struct tensor *tensor, struct tensor *ret)
{
	tensor_deinit(ret);
	struct tensor copy = slab_view(NULL, tensor);
	if (!tensor->read) {
		*ret = copy;
		return true;
	}
	struct tensor in_order = copy;
	bool placed[TENSOR_MAX_DIMS] = { false };
	int64_t count = 1;
	for (int at = tensor->n_dims; at-- > 0;) {
		int least = -1;
		for (int d = 0; d < tensor->n_dims; d++)
			if (!placed[d] &&
			    (least < 0 || tensor->strides[d] <= tensor->strides[least]))
				least = d;
		placed[least] = true;
		bool repeats = !tensor->strides[least];
		in_order.sizes[at] = repeats ? MIN(1, tensor->sizes[least]) : tensor->sizes[least];
		in_order.strides[at] = tensor->strides[least];
		copy.strides[least] = repeats ? 0 : count;
		count *= in_order.sizes[at];
	}
	char *bytes = malloc((size_t)count * tensor->dtype->size + 1);
	in_order = tensor_coalesced(&in_order);
	if (!bytes || !tensor_pack(&in_order, 0, (size_t)count, bytes)) {
		free(bytes);
		return false;
	}
	copy.read = NULL;
	copy.data = copy.owned = bytes;
	*ret = copy;
	return true;
}

// One thread's pieces.
struct share {
	const struct tensor *tensor;
	int64_t start;
	int64_t end;
	uint64_t sum;
	bool failed;
};

static uint64_t digest_of_piece(const struct tensor *piece, uint64_t digest)
{
	struct tensor flat = tensor_coalesced(piece);
	char block[1 << 15];
	int64_t total = tensor_count(piece);
	int64_t step = (int64_t)(sizeof(block) / flat.dtype->size);
	for (int64_t start = 0; start < total; start += step) {
		size_t count = (size_t)MIN(step, total - start);
		tensor_pack(&flat, start, count, block);
		digest = XXH3_64bits_withSeed(block, count * flat.dtype->size, digest);
	}
	return digest;
}

static void *digest_share(void *argument)
{
	struct share *share = argument;
	auto_piece_reader struct piece_reader reader = { share->tensor, .end = share->end };
	for (int64_t number = share->start; number < share->end && !share->failed; number++) {
		share->failed = !piece_reader_read(&reader, number);
		if (!share->failed)
			share->sum += digest_of_piece(&reader.piece, (uint64_t)reader.first);
	}
	return NULL;
}

bool tensor_digest(const struct tensor *tensor, uint64_t *ret)
{
	int64_t count = pieces_count(tensor);
	int n_shares = shares_for(tensor_count(tensor));
	struct share shares[MOST_SHARES];
	for (int i = 0; i < n_shares; i++)
		shares[i] = (struct share){ tensor, count * i / n_shares,
					    .end = count * (i + 1) / n_shares };
	shares_run(digest_share, shares, sizeof(*shares), n_shares);
	bool failed = false;
	*ret = 0;
	for (int i = 0; i < n_shares; i++) {
		*ret += shares[i].sum;
		failed |= shares[i].failed;
	}
	return !failed;
}
