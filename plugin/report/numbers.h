// Single elements as text.
#pragma once

#include "model/report.h"
#include "tensor/sides.h"

struct number_text {
	char text[80];
};

// The fewest digits that tell `value` from its neighbours in `dtype`.
struct number_text number_in_full(const struct dtype *dtype, long double value);
// As many of those digits as fit in `width` characters, which is at least 7.
struct number_text number_to_fit(const struct dtype *dtype, long double value, int width);
// The bits of the element at `from`: a float's sign, exponent and fraction apart; an integer's
// bytes apart, unless it has eight.
struct number_text number_bits(const struct dtype *dtype, const char *from);

// "[1, 0, 7]" for a flat index. The caller frees it.
char *index_in_words(const struct tensor *shape, int64_t index);
// Reads one number for each dimension, or a single flat index. Negative ones count from the end.
struct error *index_parse(const struct tensor *shape, const char *text, int64_t *ret);
// The flat index of the element that shows best what is wrong, by its record.
int64_t index_of_worst(const struct sides *sides, const struct tensor_record *tensor);
