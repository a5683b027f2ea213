#include "grid.h"

#include "element.h"
#include "report/numbers.h"

#include <stdio.h>
#include <sys/param.h>

enum {
	// With the mark that follows each number.
	FLOAT_CELL = 9,
	WIDEST_CELL = 16,
};

static const char *const titles[N_PANELS] = {
	[PANEL_EAGER] = "eager",
	[PANEL_COMPILED] = "compiled",
	[PANEL_DIFFERENCE] = "difference",
	[PANEL_FLOAT64] = "float64",
};

int64_t axis_size(const struct tensor *shape, int axis)
{
	return axis < 0 ? 1 : shape->sizes[axis];
}

int64_t axis_index(const struct tensor *shape, int axis, int64_t element)
{
	return axis < 0 ? 0 : element / shape->strides[axis] % shape->sizes[axis];
}

int64_t axis_move(const struct tensor *shape, int axis, int64_t element, int64_t index)
{
	return axis < 0 ? element
			: element +
				  (index - axis_index(shape, axis, element)) * shape->strides[axis];
}

static int digits(int64_t number)
{
	return snprintf(NULL, 0, "%lld", (long long)number);
}

static struct number_text cell_text(const struct sides *sides, enum panel panel, int64_t at,
				    enum match match, int width)
{
	const struct tensor *tensors[N_PANELS] = { [PANEL_EAGER] = &sides->eager,
						   [PANEL_COMPILED] = &sides->compiled,
						   [PANEL_FLOAT64] = &sides->float64 };
	if (match == MATCH_UNSEEN && (panel == PANEL_COMPILED || panel == PANEL_DIFFERENCE))
		return (struct number_text){ "" };
	if (tensors[panel])
		return number_to_fit(tensors[panel]->dtype, element_value(tensors[panel], at),
				     width);
	struct number_text text;
	if (match == MATCH_EQUAL) {
		snprintf(text.text, sizeof(text.text), "%s", glyph(GLYPH_DOT));
		return text;
	}
	return number_to_fit(sides->compiled.dtype,
			     element_value(&sides->compiled, at) - element_value(&sides->eager, at),
			     sides->dtype->kind == DTYPE_INTEGER ? width : MIN(width, FLOAT_CELL));
}

static void draw_cell(struct pen *pen, const struct sides *sides, enum panel panel, int64_t at,
		      int width)
{
	enum match match = sides_match_one(sides, at);
	bool judged = panel == PANEL_COMPILED || panel == PANEL_DIFFERENCE;
	enum style style = judged ? element_style(match) : STYLE_PLAIN;
	if (panel == PANEL_DIFFERENCE && match == MATCH_EQUAL)
		style = STYLE_FAINT;
	pen_field(pen, style, width - 1, cell_text(sides, panel, at, match, width - 1).text);
	pen_printf(pen, match == MATCH_CLOSE ? STYLE_FAINT : style, "%c",
		   judged ? element_mark(match) : ' ');
}

static void draw_panel(const struct grid *grid, const struct sides *sides, enum panel panel,
		       int64_t element, int cell, struct area area)
{
	const struct tensor *shape = &sides->compiled;
	int64_t end = MIN(grid->columns.top + grid->columns.height, grid->columns.count);
	for (int line = 0; line < area.height; line++) {
		struct pen pen = area_pen(area, line);
		int64_t row = grid->rows.top + line - 2;
		if (row >= grid->rows.count)
			break;
		pen_put(&pen, STYLE_FAINT, glyph(GLYPH_DOWN));
		if (line == 0)
			pen_printf(&pen, STYLE_HEADING, " %s", titles[panel]);
		for (int64_t column = grid->columns.top; line && column < end; column++) {
			if (line == 1) {
				bool current =
					column == axis_index(shape, grid->column_axis, element);
				if (grid->column_axis >= 0)
					pen_printf(&pen, current ? STYLE_STRONG : STYLE_FAINT,
						   "%*lld ", cell - 1, (long long)column);
				continue;
			}
			int64_t at = axis_move(shape, grid->row_axis, element, row);
			at = axis_move(shape, grid->column_axis, at, column);
			pen.selected = at == element;
			draw_cell(&pen, sides, panel, at, cell);
		}
	}
}

// Small integers need less room than floats.
static int least_cell(const struct sides *sides)
{
	bool narrow = sides->compiled.dtype->kind == DTYPE_INTEGER &&
		      sides->dtype->kind == DTYPE_INTEGER && sides->compiled.dtype->size == 1 &&
		      sides->dtype->size == 1;
	return narrow ? 6 : FLOAT_CELL;
}

void grid_draw(struct grid *grid, const struct sides *sides, int64_t element, struct area area)
{
	const struct tensor *shape = &sides->compiled;
	int64_t row = axis_index(shape, grid->row_axis, element);
	int64_t n_columns = axis_size(shape, grid->column_axis);
	scroll_show(&grid->rows, row, axis_size(shape, grid->row_axis), area.height - 2);
	struct area labels = area_take_left(&area, MAX(digits(grid->rows.count - 1), 2) + 2);
	for (int64_t r = grid->rows.top;
	     r < MIN(grid->rows.top + grid->rows.height, grid->rows.count); r++) {
		struct pen pen = area_pen(labels, (int)(r - grid->rows.top) + 2);
		if (grid->row_axis >= 0)
			pen_printf(&pen, r == row ? STYLE_STRONG : STYLE_FAINT, "%c%*lld",
				   r == row ? '>' : ' ', labels.width - 2, (long long)r);
	}

	enum panel first = grid->zoom == PANEL_ALL ? PANEL_EAGER : grid->zoom;
	enum panel last = grid->zoom;
	if (grid->zoom == PANEL_ALL)
		last = sides->float64.dtype ? PANEL_FLOAT64 : PANEL_DIFFERENCE;
	int width = area.width / (int)(last - first + 1);
	int least = MAX(least_cell(sides) + (width > 40), digits(n_columns - 1) + 2);
	int shown = (int)MAX(MIN((width - 1) / least, n_columns), 1);
	int cell = MIN((width - 1) / shown, WIDEST_CELL);
	scroll_show(&grid->columns, axis_index(shape, grid->column_axis, element), n_columns,
		    shown);
	for (enum panel panel = first; panel <= last; panel++)
		draw_panel(grid, sides, panel, element, cell, area_take_left(&area, width));
}
