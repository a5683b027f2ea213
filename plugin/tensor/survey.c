#include "tensor/survey.h"

#include <sys/param.h>

static struct bands bands_of(int64_t size, int most)
{
	return (struct bands){ size, (int)MIN(size, MAX(most, 1)) };
}

int64_t bands_start(struct bands bands, int band)
{
	return (band * bands.size + bands.count - 1) / bands.count;
}

static int bands_find(struct bands bands, int64_t index)
{
	return (int)(index * bands.count / bands.size);
}

// The split that fills most cells; of equals, the first, since the first axis is often the batch.
static void choose_grid(struct survey *survey, int rows, int columns)
{
	const struct tensor *shape = &survey->sides->compiled;
	int64_t height = 1;
	int best = 0;
	for (int split = 1; split < shape->n_dims; split++) {
		height *= shape->sizes[split - 1];
		struct bands down = bands_of(height, rows);
		struct bands across = bands_of(survey->total / height, columns);
		if (height > 1 && across.size > 1 && down.count * across.count > best) {
			best = down.count * across.count;
			survey->split = split;
			survey->rows = down;
			survey->columns = across;
		}
	}
	if (best)
		return;
	int64_t width = MAX(MIN(survey->total, columns), (survey->total + rows - 1) / rows);
	survey->rows = bands_of((survey->total + width - 1) / width, rows);
	survey->columns = bands_of(width, columns);
}

void survey_init(struct survey *survey, const struct sides *sides, int rows, int columns)
{
	const struct tensor *shape = &sides->compiled;
	*survey = (struct survey){ .sides = sides, .total = tensor_count(shape) };
	choose_grid(survey, MAX(rows, 1), MAX(columns, 1));
	survey->cells = xcalloc((size_t)survey->rows.count * (size_t)survey->columns.count,
				sizeof(struct tally));
	for (int d = 0; d < shape->n_dims; d++) {
		survey->axes[d] = bands_of(shape->sizes[d], columns);
		survey->along[d] = xcalloc((size_t)survey->axes[d].count, sizeof(struct tally));
	}
}

void survey_deinit(struct survey *survey)
{
	free(survey->cells);
	for (int d = 0; d < TENSOR_MAX_DIMS; d++)
		free(survey->along[d]);
	*survey = (struct survey){ 0 };
}

void survey_locate(const struct survey *survey, int64_t index, int *row_ret, int *column_ret)
{
	*row_ret = bands_find(survey->rows, index / survey->columns.size);
	*column_ret = bands_find(survey->columns, index % survey->columns.size);
}

static void tally_add(struct tally *tally, struct tally more)
{
	more.wrong += tally->wrong;
	if (more.match > tally->match || (more.match == tally->match && more.gap > tally->gap))
		*tally = more;
	tally->wrong = more.wrong;
}

static int64_t left_in_band(struct bands bands, int64_t index)
{
	return bands_start(bands, bands_find(bands, index) + 1) - index;
}

// Takes the next elements that share their cell and all their bands. Returns how many there were.
static int64_t take_stretch(struct survey *survey, const enum match *matches, const double *gaps,
			    int64_t most)
{
	const struct tensor *shape = &survey->sides->compiled;
	int64_t index[TENSOR_MAX_DIMS];
	tensor_unravel(shape, survey->done, index);
	int64_t count =
		MIN(most, left_in_band(survey->columns, survey->done % survey->columns.size));
	if (shape->n_dims)
		count = MIN(count, left_in_band(survey->axes[shape->n_dims - 1],
						index[shape->n_dims - 1]));

	struct tally stretch = { .at = survey->done };
	for (int64_t i = 0; i < count; i++) {
		tally_add(&stretch, (struct tally){ matches[i], gaps[i], survey->done + i,
						    matches[i] >= MATCH_WRONG });
		if (matches[i] == MATCH_WRONG && gaps[i] > survey->largest)
			survey->largest = gaps[i];
	}
	int row;
	int column;
	survey_locate(survey, survey->done, &row, &column);
	tally_add(&survey->cells[row * survey->columns.count + column], stretch);
	for (int d = 0; d < shape->n_dims; d++)
		tally_add(&survey->along[d][bands_find(survey->axes[d], index[d])], stretch);
	tally_add(&survey->whole, stretch);
	survey->done += count;
	return count;
}

void survey_advance(struct survey *survey, int64_t budget)
{
	int64_t end = survey->done + MIN(budget, survey->total - survey->done);
	while (survey->done < end) {
		enum match matches[SIDES_BLOCK];
		double gaps[SIDES_BLOCK];
		int64_t count = MIN(SIDES_BLOCK, end - survey->done);
		sides_match(survey->sides, survey->done, (size_t)count, matches, gaps);
		for (int64_t at = 0; at < count;)
			at += take_stretch(survey, matches + at, gaps + at, count - at);
	}
}
