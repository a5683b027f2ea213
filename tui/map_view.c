// A heat map of the whole selected tensor, and its errors along each axis.
#include "app.h"

#include "page.h"
#include "report/numbers.h"
#include "tensor/survey.h"
#include "util/text.h"

#include <sys/param.h>

enum {
	SURVEY_SLICE = 1 << 19,
	SLICE_STRETCHES = 1 << 14,
	LABEL_WIDTH = 13,
	MOST_AXES = 6,
	TALLEST_CELL = 3,
};

struct map_view {
	struct survey survey; // zeroed before the first tensor
	int64_t serial;
	int height; // that the survey was made for
	int width;
};

static void map_view_deinit(void *state)
{
	survey_deinit(&((struct map_view *)state)->survey);
}

static bool is_current(const struct map_view *view, const struct selection *selection)
{
	return view->survey.sides && view->serial == selection->serial;
}

static bool map_view_work(struct app *app, void *state)
{
	struct map_view *view = state;
	struct survey *survey = &view->survey;
	if (!is_current(view, &app->selection) || survey->done == survey->total)
		return false;
	// Short rows cost more for each element.
	const struct tensor *shape = &survey->sides->compiled;
	struct bands last = shape->n_dims ? survey->axes[shape->n_dims - 1] : survey->columns;
	survey_advance(survey, MIN(SURVEY_SLICE, SLICE_STRETCHES * (last.size / last.count)));
	mapped_forget(&app->selection.file);
	return true;
}

// Wrong elements are shaded by how they compare with the worst.
static void draw_heat(struct pen *pen, const struct survey *survey, struct tally tally, int width)
{
	static const char *const marks[] = {
		[MATCH_UNSEEN] = " ", [MATCH_CLOSE] = "~", [MATCH_NOT_FINITE] = "!"
	};
	const char *mark = marks[tally.match];
	double share = tally.gap / survey->largest;
	if (tally.match == MATCH_EQUAL)
		mark = glyph(GLYPH_DOT);
	else if (tally.match == MATCH_WRONG)
		mark = glyph(share >= 0.1 ? GLYPH_HIGH : share >= 0.01 ? GLYPH_MIDDLE : GLYPH_LOW);
	pen_repeat(pen, tally.match >= MATCH_WRONG ? STYLE_HEAT : STYLE_FAINT, mark, width);
}

// How many characters wide a band is, when all of them fill `width`.
static int spread(struct bands bands, int band, int width)
{
	return (band + 1) * width / bands.count - band * width / bands.count;
}

static void draw_row_label(const struct survey *survey, int row, struct pen *pen)
{
	int64_t first = bands_start(survey->rows, row);
	struct tensor leading = survey->sides->compiled;
	leading.n_dims = survey->split;
	auto_free char *label = survey->split
					? index_in_words(&leading, first)
					: xstrdup(text_count(first * survey->columns.size).text);
	pen_field(pen, STYLE_FAINT, LABEL_WIDTH - 1, label);
}

static void draw_map(const struct survey *survey, int64_t element, struct area area)
{
	int at_row;
	int at_column;
	survey_locate(survey, element, &at_row, &at_column);
	int tall = MIN(MAX(area.height / survey->rows.count, 1), TALLEST_CELL);
	for (int line = 0; line < survey->rows.count * tall; line++) {
		int row = line / tall;
		struct pen pen = area_pen(area, line);
		if (line % tall == 0)
			draw_row_label(survey, row, &pen);
		pen.x = area.left + LABEL_WIDTH;
		for (int column = 0; column < survey->columns.count; column++) {
			int wide = spread(survey->columns, column, area.width - LABEL_WIDTH);
			bool here = row == at_row && column == at_column && line % tall == 0;
			pen_put(&pen, STYLE_STRONG, here ? "@" : "");
			draw_heat(&pen, survey, survey->cells[row * survey->columns.count + column],
				  wide - here);
		}
	}
}

static double density(const struct survey *survey, int axis, int band)
{
	struct bands bands = survey->axes[axis];
	return (double)survey->along[axis][band].wrong /
	       (double)(bands_start(bands, band + 1) - bands_start(bands, band));
}

static void draw_axis(const struct survey *survey, int axis, struct pen pen)
{
	struct bands bands = survey->axes[axis];
	auto_free char *label = xasprintf(" %d: 0-%lld", axis, (long long)bands.size - 1);
	pen_field(&pen, STYLE_FAINT, -LABEL_WIDTH, label);
	int width = pen.end - pen.x;
	double most = 0;
	for (int band = 0; band < bands.count; band++)
		most = MAX(most, density(survey, axis, band));
	for (int band = 0; band < bands.count; band++) {
		// Where there is room, a gap parts each index from the next.
		int gap = width >= 3 * bands.count;
		int wide = spread(bands, band, width) - gap;
		if (survey->along[axis][band].wrong)
			pen_level(&pen, STYLE_HEAT, wide, density(survey, axis, band) / most);
		else
			draw_heat(&pen, survey, survey->along[axis][band], wide);
		pen.x += gap;
	}
}

static void draw_legend(const struct survey *survey, struct pen pen)
{
	pen_printf(&pen, STYLE_FAINT, " %s equal  ~ within tolerance  ", glyph(GLYPH_DOT));
	if (survey->largest > 0) {
		pen_put(&pen, STYLE_FAINT, "wrong by up to");
		for (int level = 0; level < 3; level++) {
			static const double shares[] = { 0.01, 0.1, 1 };
			pen_printf(&pen, STYLE_HEAT, " %s", glyph(GLYPH_LOW + level));
			pen_printf(&pen, STYLE_FAINT, " %.2g", survey->largest * shares[level]);
		}
		pen_put(&pen, STYLE_FAINT, "  ");
	}
	if (survey->whole.match == MATCH_NOT_FINITE)
		pen_put(&pen, STYLE_FAINT, "! NaN or inf");
}

static void draw_cursor(const struct survey *survey, int64_t element, struct pen pen)
{
	int row;
	int column;
	survey_locate(survey, element, &row, &column);
	struct tally tally = survey->cells[row * survey->columns.count + column];
	auto_free char *at = index_in_words(&survey->sides->compiled, element);
	if (survey->done < survey->total) {
		pen_printf(&pen, STYLE_STRONG, " reading: %lld%%",
			   (long long)(survey->done * 100 / survey->total));
		return;
	}
	pen_printf(&pen, STYLE_STRONG, " @ %s", at);
	pen_printf(&pen, STYLE_PLAIN, "  this cell: %s wrong", text_count(tally.wrong).text);
	if (tally.match != MATCH_NOT_FINITE)
		pen_printf(&pen, STYLE_PLAIN, ", max diff %.3g", tally.gap);
}

static void map_view_draw(struct app *app, void *state, struct area area)
{
	struct map_view *view = state;
	const struct selection *selection = &app->selection;
	if (!app_draw_tensor_heading(app, &area))
		return;
	const struct damage *damage = selection->tensor->damage;
	struct pen pen = area_next_pen(&area);
	if (damage && *damage->where)
		pen_printf(&pen, STYLE_PLAIN, "wrong: %s", damage->where);
	struct pen legend = area_pen(area_take_bottom(&area, 1), 0);
	struct pen cursor = area_pen(area_take_bottom(&area, 1), 0);
	area.width--;
	int n_axes = 0;
	for (int d = 0; d < selection->sides.compiled.n_dims; d++)
		n_axes += selection->sides.compiled.sizes[d] > 1;
	struct area axes =
		area_take_bottom(&area, MIN(MIN(n_axes, MOST_AXES) + 1, area.height / 2));

	if (!is_current(view, selection) || view->height != area.height ||
	    view->width != area.width) {
		survey_deinit(&view->survey);
		*view = (struct map_view){ .serial = selection->serial,
					   .height = area.height,
					   .width = area.width };
		survey_init(&view->survey, &selection->sides, area.height,
			    area.width - LABEL_WIDTH);
		map_view_work(app, view);
	}
	draw_map(&view->survey, selection->element, area);
	pen = area_next_pen(&axes);
	pen_rule(&pen, "wrong elements along each axis", "");
	for (int d = 0; d < selection->sides.compiled.n_dims; d++)
		if (selection->sides.compiled.sizes[d] > 1)
			draw_axis(&view->survey, d, area_next_pen(&axes));
	draw_cursor(&view->survey, selection->element, cursor);
	draw_legend(&view->survey, legend);
}

static void select_cell(const struct survey *survey, int row, int column, int64_t *element)
{
	struct tally tally = survey->cells[row * survey->columns.count + column];
	int64_t first = bands_start(survey->rows, row) * survey->columns.size +
			bands_start(survey->columns, column);
	*element = tally.match == MATCH_UNSEEN ? MIN(first, survey->total - 1) : tally.at;
}

static bool map_view_handle(struct app *app, void *state, enum action action)
{
	const struct survey *survey = &((struct map_view *)state)->survey;
	struct selection *selection = &app->selection;
	if (!is_current(state, selection))
		return false;
	int row;
	int column;
	survey_locate(survey, selection->element, &row, &column);
	int64_t to = row;
	if (action == ACTION_ENTER)
		app_show(app, VIEW_TENSOR);
	else if (action == ACTION_WORST)
		selection->element = selection_worst(selection);
	else if (action == ACTION_LEFT)
		select_cell(survey, row, MAX(column - 1, 0), &selection->element);
	else if (action == ACTION_RIGHT)
		select_cell(survey, row, MIN(column + 1, survey->columns.count - 1),
			    &selection->element);
	else if (scroll_move(&to, action, survey->rows.count, survey->rows.count / 2))
		select_cell(survey, (int)to, column, &selection->element);
	else
		return false;
	return true;
}

const struct view_ops map_view_ops = {
	.title = "map",
	.size = sizeof(struct map_view),
	.deinit = map_view_deinit,
	.draw = map_view_draw,
	.handle = map_view_handle,
	.work = map_view_work,
};
