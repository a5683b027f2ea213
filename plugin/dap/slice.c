#include "dap/slice.h"

#include "util/buffer.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

const char *const side_names[N_SIDES] = { "eager", "compiled", "difference", "float64" };

struct slice slice_whole(const struct sides *sides)
{
	struct slice slice = { .sides = sides, .n_dims = sides->compiled.n_dims };
	int64_t stride = 1;
	for (int d = slice.n_dims; d-- > 0; stride *= slice.sizes[d]) {
		slice.sizes[d] = sides->compiled.sizes[d];
		slice.strides[d] = stride;
	}
	return slice;
}

int64_t slice_count(const struct slice *slice)
{
	int64_t count = 1;
	for (int d = 0; d < slice->n_dims; d++)
		count *= slice->sizes[d];
	return count;
}

static void select_index(struct slice *slice, int dim, int64_t index)
{
	slice->offset += index * slice->strides[dim];
	for (slice->n_dims--; dim < slice->n_dims; dim++) {
		slice->sizes[dim] = slice->sizes[dim + 1];
		slice->strides[dim] = slice->strides[dim + 1];
	}
}

struct slice slice_item(const struct slice *slice, int64_t index)
{
	struct slice item = *slice;
	select_index(&item, 0, index);
	return item;
}

// False, and `*ret` unchanged, if there is no number. Spaces after it are passed too.
static bool read_number(const char **text, int64_t *ret)
{
	char *end;
	long long number = strtoll(*text, &end, 10);
	bool found = end != *text;
	if (found)
		*ret = number;
	*text = end + strspn(end, " ");
	return found;
}

static int64_t clamped(int64_t bound, int64_t size)
{
	return bound < 0 ? MAX(bound + size, 0) : MIN(bound, size);
}

// Moves `*dim` on if the dimension stays.
static struct error *apply_one(struct slice *slice, int *dim, const char **text)
{
	if (*dim >= slice->n_dims)
		return error_format("there are too many indices");
	int64_t size = slice->sizes[*dim];
	int64_t bounds[3] = { 0, size, 1 };
	bool has_start = read_number(text, &bounds[0]);
	if (**text != ':' && !has_start)
		return error_format("an index is a whole number, START:STOP:STEP, or ...");
	if (**text != ':') {
		if (bounds[0] >= size || bounds[0] < -size)
			return error_format("%lld is out of range: the size is %lld",
					    (long long)bounds[0], (long long)size);
		select_index(slice, *dim, clamped(bounds[0], size));
		return NULL;
	}
	for (int i = 1; i < 3 && **text == ':'; i++) {
		++*text;
		read_number(text, &bounds[i]);
	}
	if (bounds[2] < 1)
		return error_format("a step must be greater than zero");
	int64_t start = clamped(bounds[0], size);
	int64_t length = MAX(clamped(bounds[1], size) - start, 0);
	int64_t step = MIN(bounds[2], MAX(length, 1));
	slice->offset += start * slice->strides[*dim];
	slice->sizes[*dim] = (length + step - 1) / step;
	slice->strides[(*dim)++] *= step;
	return NULL;
}

static int items_after(const char *text)
{
	int count = 0;
	for (; *text && *text != ']'; text++)
		count += *text == ',' && text[1 + strspn(text + 1, " ")] != ']';
	return count;
}

struct error *slice_apply(struct slice *slice, const char **text)
{
	int dim = 0;
	do {
		*text += 1 + strspn(*text + 1, " ");
		if (strncmp(*text, "...", 3) == 0) {
			*text += 3 + strspn(*text + 3, " ");
			dim = MAX(dim, slice->n_dims - items_after(*text));
		} else if (**text != ']') {
			TRY(apply_one(slice, &dim, text));
		}
	} while (**text == ',');
	if (**text != ']')
		return error_format("a closing bracket is missing");
	++*text;
	return NULL;
}

bool side_exists(const struct sides *sides, enum side side)
{
	return side != SIDE_FLOAT64 || sides->float64.dtype;
}

static long double value_at(const struct tensor *tensor, int64_t index)
{
	return dtype_read(tensor->dtype, tensor_element(tensor, index));
}

struct number_text side_element(const struct sides *sides, enum side side, int64_t index)
{
	const struct tensor *tensors[] = { &sides->eager, &sides->compiled, &sides->compiled,
					   &sides->float64 };
	const struct tensor *tensor = tensors[side];
	enum match match = sides_match_one(sides, index);
	if (tensor == &sides->compiled && match == MATCH_UNSEEN)
		return (struct number_text){ "unseen" };
	if (side != SIDE_DIFFERENCE)
		return number_in_full(tensor->dtype, value_at(tensor, index));
	long double gap =
		match == MATCH_EQUAL ? 0 : value_at(tensor, index) - value_at(&sides->eager, index);
	struct number_text words;
	snprintf(words.text, sizeof(words.text),
		 sides->dtype->kind == DTYPE_INTEGER ? "%.0Lf" : "%.3Lg", gap);
	return words;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each dimension
static void add_elements(struct buffer *words, const struct slice *slice, enum side side,
			 int64_t *left)
{
	if (!slice->n_dims) {
		buffer_printf(words, "%s", side_element(slice->sides, side, slice->offset).text);
		--*left;
		return;
	}
	buffer_printf(words, "[");
	for (int64_t i = 0; i < slice->sizes[0]; i++) {
		buffer_printf(words, "%s%s", i ? ", " : "", *left > 0 ? "" : "...");
		if (*left <= 0)
			break;
		struct slice item = slice_item(slice, i);
		add_elements(words, &item, side, left);
	}
	*left -= !slice->sizes[0];
	buffer_printf(words, "]");
}

char *slice_in_words(const struct slice *slice, enum side side, int64_t most)
{
	struct buffer words = { 0 };
	add_elements(&words, slice, side, &most);
	return buffer_take(&words);
}
