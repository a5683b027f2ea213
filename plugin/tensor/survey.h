// Sums up where a value's sides differ: on a grid over the whole tensor, and along each axis. It
// works a slice at a time, so that a front end stays responsive on any size.
#pragma once

#include "tensor/sides.h"

// The worst of some elements.
struct tally {
	enum match match;
	double gap;
	int64_t at; // flat
	int64_t wrong;
};

// Ranges of indices, as even as can be.
struct bands {
	int64_t size;
	int count; // at most `size`
};

struct survey {
	const struct sides *sides;
	int64_t done;
	int64_t total;
	// The grid's rows run over the first `split` dimensions, and its columns over the rest.
	// With a split of 0, the elements are simply wrapped.
	int split;
	struct bands rows;
	struct bands columns;
	struct tally *cells;
	struct bands axes[TENSOR_MAX_DIMS];
	struct tally *along[TENSOR_MAX_DIMS];
	struct tally whole;
	double largest; // gap of a wrong element that is finite
};

// `sides` is borrowed, and has elements. Each count is the most that the caller can show.
void survey_init(struct survey *survey, const struct sides *sides, int rows, int columns);
void survey_deinit(struct survey *survey);
// Takes in up to `budget` more elements.
void survey_advance(struct survey *survey, int64_t budget);
// The grid's cell for a flat index.
void survey_locate(const struct survey *survey, int64_t index, int *row_ret, int *column_ret);

// The first index in a band; the size, for the band after the last.
int64_t bands_start(struct bands bands, int band);
