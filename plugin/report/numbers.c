#include "report/numbers.h"

#include "util/buffer.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static struct number_text with_digits(long double value, int digits)
{
	struct number_text number;
	snprintf(number.text, sizeof(number.text), "%.*Lg", digits, value);
	// 1e+02 reads worse than 100.
	if (strchr(number.text, '+') && fabsl(value) < 1e6L)
		snprintf(number.text, sizeof(number.text), "%.0Lf", value);
	return number;
}

static int digits_needed(const struct dtype *dtype, long double value)
{
	long double step = dtype_ulp(dtype, (double)value);
	int digits = 1;
	// Below a power of two the steps are half as wide, hence a quarter.
	while (digits < DBL_DECIMAL_DIG &&
	       !(fabsl(strtod(with_digits(value, digits).text, NULL) - value) < step / 4))
		digits++;
	return digits;
}

struct number_text number_in_full(const struct dtype *dtype, long double value)
{
	struct number_text number;
	if (isnan(value))
		return (struct number_text){ "nan" };
	if (dtype->kind != DTYPE_INTEGER)
		return with_digits(value, digits_needed(dtype, value));
	snprintf(number.text, sizeof(number.text), "%.0Lf", value);
	return number;
}

struct number_text number_to_fit(const struct dtype *dtype, long double value, int width)
{
	struct number_text number = number_in_full(dtype, value);
	for (int digits = width; digits > 0 && (int)strlen(number.text) > width; digits--)
		number = with_digits(value, digits);
	return number;
}

struct number_text number_bits(const struct dtype *dtype, const char *from)
{
	struct number_text bits = { 0 };
	char *out = bits.text;
	int count = (int)dtype->size * 8;
	for (int bit = count; bit-- > 0;) {
		*out++ = (char)('0' + ((unsigned char)from[bit / 8] >> bit % 8 & 1));
		bool ends_field = dtype->kind == DTYPE_INTEGER
					  ? bit % 8 == 0 && count < 64
					  : bit == count - 1 || bit == dtype->fraction_bits;
		if (ends_field && bit)
			*out++ = ' ';
	}
	return bits;
}

char *index_in_words(const struct tensor *shape, int64_t index)
{
	int64_t indices[TENSOR_MAX_DIMS];
	tensor_unravel(shape, index, indices);
	struct buffer words = { 0 };
	buffer_printf(&words, "[");
	for (int d = 0; d < shape->n_dims; d++)
		buffer_printf(&words, "%s%lld", d ? ", " : "", (long long)indices[d]);
	buffer_printf(&words, "]");
	return buffer_take(&words);
}

struct error *index_parse(const struct tensor *shape, const char *text, int64_t *ret)
{
	static const char separators[] = " ,[]()";
	int64_t given[TENSOR_MAX_DIMS];
	int count = 0;
	for (const char *at = text; *(at += strspn(at, separators)) && count < TENSOR_MAX_DIMS;) {
		char *end;
		given[count++] = strtoll(at, &end, 10);
		if (end == at)
			return error_format("an index is whole numbers, with commas between");
		at = end;
	}
	if (count != 1 && count != shape->n_dims)
		return error_format("give %d numbers, or one flat index", shape->n_dims);
	int64_t flat = 0;
	for (int d = 0; d < count; d++) {
		int64_t size = count == 1 ? tensor_count(shape) : shape->sizes[d];
		if (given[d] >= size || given[d] < -size)
			return error_format("%lld is out of range: the size is %lld",
					    (long long)given[d], (long long)size);
		flat = flat * size + given[d] + (given[d] < 0 ? size : 0);
	}
	*ret = flat;
	return NULL;
}

// -1 if that is not an element.
static int64_t flat_index(const struct tensor *shape, struct numbers indices)
{
	if (!indices.items || indices.count > (size_t)shape->n_dims)
		return -1;
	int64_t flat = 0;
	for (int d = 0; d < shape->n_dims; d++) {
		int64_t index = (size_t)d < indices.count ? indices.items[d] : 0;
		if (index < 0 || index >= shape->sizes[d])
			return -1;
		flat = flat * shape->sizes[d] + index;
	}
	return flat;
}

int64_t index_of_worst(const struct sides *sides, const struct tensor_record *tensor)
{
	int64_t at = tensor->damage ? flat_index(&sides->compiled, tensor->damage->worst_at) : -1;
	if (at >= 0)
		return at;
	at = flat_index(&sides->compiled, tensor->max_abs_at);
	// The largest difference may be within tolerance, and a NaN has none.
	int64_t first = tensor->first_out_of_tolerance;
	if (first >= 0 && first < tensor_count(&sides->compiled) / sides->parts &&
	    (at < 0 || sides_match_one(sides, first * sides->parts) > sides_match_one(sides, at)))
		return first * sides->parts;
	return at < 0 ? 0 : at;
}
