// Part of one side of a saved tensor, as Python's indexing picks it, and its elements as text.
#pragma once

#include "report/numbers.h"

enum side {
	SIDE_EAGER,
	SIDE_COMPILED,
	SIDE_DIFFERENCE,
	SIDE_FLOAT64,
	N_SIDES,
};

extern const char *const side_names[N_SIDES];

// Strides and the offset count flat indices.
struct slice {
	const struct sides *sides; // borrowed
	int64_t offset;
	int n_dims;
	int64_t sizes[TENSOR_MAX_DIMS];
	int64_t strides[TENSOR_MAX_DIMS];
};

struct slice slice_whole(const struct sides *sides);
int64_t slice_count(const struct slice *slice);
// One item of its first dimension.
struct slice slice_item(const struct slice *slice, int64_t index);
// Applies one pair of brackets, such as "[0, 2:8:2, ..., -1]", and moves `*text` past them.
struct error *slice_apply(struct slice *slice, const char **text);

bool side_exists(const struct sides *sides, enum side side);
struct number_text side_element(const struct sides *sides, enum side side, int64_t index);
// Its first elements, in nested brackets. The caller frees it.
char *slice_in_words(const struct slice *slice, enum side side, int64_t most);
