#include "verdict/damage.h"

#include "util/buffer.h"
#include "util/text.h"

#include <sys/param.h>

enum {
	// Wrong lanes of a vector recur no further apart than this.
	MOST_PERIOD = 64,
	// A run of this many equal values, not all alike, is no accident.
	MATCH_LENGTH = 6,
};

struct axis_name {
	const char *one;
	const char *many;
};

// The indices along one axis at which something is wrong.
struct spread {
	int64_t size;
	int64_t count;
	int64_t first;
	int64_t last;
	int64_t period; // the greatest common divisor of their distances from the first
};

static struct axis_name axis_name(int axis, int n_dims)
{
	if (n_dims == 1)
		return (struct axis_name){ "element", "elements" };
	if (axis == n_dims - 1)
		return (struct axis_name){ "column", "columns" };
	if (axis == 0)
		return (struct axis_name){ "batch", "batches" };
	if (axis == n_dims - 2)
		return (struct axis_name){ "row", "rows" };
	return axis == 1 ? (struct axis_name){ "channel", "channels" }
			 : (struct axis_name){ "plane", "planes" };
}

static int64_t common_divisor(int64_t a, int64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

void damage_map_deinit(struct damage_map *map)
{
	for (size_t axis = 0; axis < ARRAY_SIZE(map->hit); axis++)
		free(map->hit[axis]);
	*map = (struct damage_map){ 0 };
}

void damage_map_add(struct damage_map *map, const struct tensor *shape, const struct slab *slab,
		    const struct unexplained *wrong)
{
	if (!wrong->count)
		return;
	if (!map->elements) {
		map->first = slab_index(slab, shape, wrong->items[0].index / wrong->parts);
		for (int axis = 0; axis < shape->n_dims; axis++)
			map->hit[axis] = xcalloc((size_t)shape->sizes[axis], sizeof(bool));
	}
	struct tensor view = slab_view(slab, shape);
	map->parts += (int64_t)wrong->count;
	int64_t latest = -1;
	for (size_t i = 0; i < wrong->count; i++) {
		int64_t element = wrong->items[i].index / wrong->parts;
		int64_t indices[TENSOR_MAX_DIMS];
		map->elements += element != latest;
		latest = element;
		tensor_unravel(&view, element, indices);
		for (int axis = 0; axis < view.n_dims; axis++)
			map->hit[axis][indices[axis] +
				       (slab && axis == slab->dim ? slab->start : 0)] = true;
	}
}

static struct spread spread_along(int64_t size, const bool *hit)
{
	struct spread spread = { .size = size, .first = -1 };
	for (int64_t at = 0; hit && at < size; at++) {
		if (!hit[at])
			continue;
		if (!spread.count++)
			spread.first = at;
		spread.last = at;
		spread.period = common_divisor(at - spread.first, spread.period);
	}
	return spread;
}

// NULL if the indices make no pattern, or are all of them.
static char *spread_in_words(const struct spread *spread, struct axis_name name)
{
	long long first = spread->first;
	long long count = spread->count;
	bool unbroken = spread->last - first + 1 == count;
	bool at_end = spread->last == spread->size - 1;
	if (!count || count == spread->size)
		return NULL;
	if (unbroken && count == spread->size - 1 && count > 1)
		return xasprintf("every %s but the %s", name.one, at_end ? "first" : "last");
	if (unbroken && (at_end || first == 0))
		return count == 1 ? xasprintf("the %s %s", at_end ? "last" : "first", name.one)
				  : xasprintf("the %s %lld %s", at_end ? "last" : "first", count,
					      name.many);
	if (count == 1)
		return xasprintf("%s %lld", name.one, first);
	if (unbroken && count > 2)
		return xasprintf("%s %lld to %lld", name.many, first, (long long)spread->last);
	if (count > 2 && spread->period <= MOST_PERIOD && first < spread->period &&
	    count == (spread->size - first + spread->period - 1) / spread->period)
		return xasprintf("one %s in %lld, from %s %lld", name.one,
				 (long long)spread->period, name.one, first);
	return NULL;
}

static char *one_element(const struct tensor *shape, int64_t index)
{
	int64_t indices[TENSOR_MAX_DIMS];
	tensor_unravel(shape, index, indices);
	struct buffer words = { 0 };
	buffer_printf(&words, "element [");
	for (int d = 0; d < shape->n_dims; d++)
		buffer_printf(&words, "%s%lld", d ? ", " : "", (long long)indices[d]);
	buffer_printf(&words, "] alone");
	return buffer_take(&words);
}

char *damage_describe(const struct tensor *shape, const struct damage_map *map)
{
	int64_t count = map->elements;
	if (count == tensor_count(shape))
		return xstrdup("every element");
	if (count == 1)
		return one_element(shape, map->first);

	auto_buffer struct buffer words = { 0 };
	int64_t enclosed = 1;
	for (int axis = shape->n_dims; axis-- > 0;) {
		struct spread spread = spread_along(shape->sizes[axis], map->hit[axis]);
		auto_free char *part = spread_in_words(&spread, axis_name(axis, shape->n_dims));
		enclosed *= part ? spread.count : spread.size;
		if (part)
			buffer_printf(&words, "%s%s", words.length ? " of " : "", part);
	}
	// A few elements in the pattern may be right by chance.
	if (words.length && count * 10 >= enclosed * 9)
		return buffer_take(&words);
	return xasprintf("%s of %s elements%s%s", text_count(count).text,
			 text_count(tensor_count(shape)).text,
			 words.length ? ", all in " : ", in no simple pattern",
			 buffer_text(&words));
}

// Where in `written` the values lie that were read from flat index `start`; -1 if nowhere.
static int64_t find_run(const struct tensor *read, const struct tensor *written, int64_t start)
{
	int64_t total = tensor_count(written);
	if (start + MATCH_LENGTH > total)
		return -1;
	double wanted[MATCH_LENGTH];
	tensor_load(read, start, MATCH_LENGTH, wanted);
	if (wanted[0] == wanted[1] && wanted[1] == wanted[2])
		return -1;
	// A stride is rarely out by more than its own size.
	for (int64_t at = 1; at + MATCH_LENGTH <= MIN(total, 3 * start + MATCH_LENGTH); at++) {
		double found[MATCH_LENGTH];
		tensor_load(written, at, MATCH_LENGTH, found);
		int same = 0;
		while (same < MATCH_LENGTH && found[same] == wanted[same])
			same++;
		if (same == MATCH_LENGTH)
			return at;
	}
	return -1;
}

char *damage_describe_stride(const struct tensor *read, const struct tensor *written,
			     const struct unexplained *wrong)
{
	if (!wrong->count || wrong->parts != 1)
		return NULL;
	int64_t width = 1;
	for (int d = read->n_dims - 1; d > 0; d--) {
		width *= read->sizes[d];
		if (width < MATCH_LENGTH || wrong->items[0].index != width)
			continue;
		int64_t stride = find_run(read, written, width);
		if (stride > 0)
			return xasprintf("written with row stride %lld, read with %lld",
					 (long long)width, (long long)stride);
	}
	return NULL;
}
