#include "tensor/pieces.h"

#include "tensor/shares.h"

#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct pieces pieces_of(const struct tensor *shape)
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

struct tensor pieces_view(const struct pieces *pieces, const struct tensor *tensor, int64_t number,
			  int64_t *first_ret)
{
	struct tensor view = slab_view(NULL, tensor);
	*first_ret = 0;
	if (pieces->dim < 0)
		return view;
	int64_t size = tensor->sizes[pieces->dim];
	int64_t start = number % pieces->per_line * pieces->length;
	*first_ret = number / pieces->per_line * size + start;
	for (int d = 0; d < tensor->n_dims; d++) {
		if (d > pieces->dim)
			*first_ret *= tensor->sizes[d];
		else
			view.sizes[d] = d < pieces->dim ? 1 : MIN(pieces->length, size - start);
	}
	view.data = tensor_element(tensor, *first_ret);
	return view;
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
	struct pieces pieces = pieces_of(share->tensor);
	auto_tensor struct tensor piece = { 0 };
	for (int64_t number = share->start; number < share->end && !share->failed; number++) {
		int64_t first;
		struct tensor view = pieces_view(&pieces, share->tensor, number, &first);
		share->failed = !tensor_fetch(&view, &piece);
		share->sum += share->failed ? 0 : digest_of_piece(&piece, (uint64_t)first);
	}
	return NULL;
}

bool tensor_digest(const struct tensor *tensor, uint64_t *ret)
{
	int64_t count = pieces_of(tensor).count;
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
