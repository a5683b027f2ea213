// The elements of the selected tensor: eager, compiled, their difference and float64.
#include "app.h"

#include "element.h"
#include "grid.h"
#include "report/numbers.h"

#include <sys/param.h>

enum {
	SEEK_SLICE = 1 << 20,
};

struct tensor_view {
	int64_t serial; // of the selection that the axes were chosen for
	struct tensor shape;
	struct grid grid;
	int slice_axis; // or -1
	// A search for a wrong element, while `seek_left` is not zero.
	int64_t seek_at;
	int64_t seek_left;
	bool seek_forward;
};

// The next axis after `axis` that has a choice of indices and is neither of the other two.
static int next_axis(const struct tensor *shape, int axis, int step, int not_this, int nor_this)
{
	for (int n = 1; n <= shape->n_dims; n++) {
		int next = (MAX(axis, 0) + shape->n_dims + n * step) % shape->n_dims;
		if (shape->sizes[next] > 1 && next != not_this && next != nor_this)
			return next;
	}
	return -1;
}

static void choose_slice_axis(struct tensor_view *view, int after, int step)
{
	view->slice_axis =
		next_axis(&view->shape, after, step, view->grid.row_axis, view->grid.column_axis);
}

// A tensor of the same shape as the last keeps its axes.
static void follow_selection(struct tensor_view *view, const struct selection *selection)
{
	const struct tensor *shape = &selection->sides.compiled;
	if (view->shape.dtype && view->serial == selection->serial)
		return;
	view->serial = selection->serial;
	view->seek_left = 0;
	view->grid.zoom = PANEL_ALL;
	if (view->shape.dtype && tensor_same_shape(&view->shape, shape))
		return;
	view->shape = *shape;
	int last = next_axis(shape, 0, -1, -1, -1);
	int before = next_axis(shape, last, -1, last, -1);
	view->grid = (struct grid){ before < 0 ? last : before, before < 0 ? -1 : last,
				    .zoom = PANEL_ALL };
	choose_slice_axis(view, view->grid.row_axis, -1);
}

static void draw_slice(const struct tensor_view *view, const struct selection *selection,
		       struct pen pen)
{
	const struct tensor *shape = &view->shape;
	pen_put(&pen, STYLE_FAINT, "slice [");
	for (int d = 0; d < shape->n_dims; d++) {
		long long index = (long long)axis_index(shape, d, selection->element);
		pen_put(&pen, STYLE_FAINT, d ? ", " : "");
		if (d == view->grid.row_axis || d == view->grid.column_axis)
			pen_put(&pen, STYLE_PLAIN, d == view->grid.row_axis ? "rows" : "columns");
		else
			pen_printf(&pen, STYLE_STRONG, d == view->slice_axis ? "<%lld>" : "%lld",
				   index);
	}
	pen_put(&pen, STYLE_FAINT, selection->sides.parts == 2 ? "], real then imaginary" : "]");
	const char *legend =
		view->seek_left ? "searching; any key stops" : "* wrong  ~ within tolerance";
	if (pen.end - pen.x > draw_width(legend) + 1)
		pen_field(&pen, view->seek_left ? STYLE_STRONG : STYLE_FAINT, pen.end - pen.x - 1,
			  legend);
}

static void tensor_view_draw(struct app *app, void *state, struct area area)
{
	struct tensor_view *view = state;
	const struct selection *selection = &app->selection;
	if (!app_draw_tensor_heading(app, &area))
		return;
	follow_selection(view, selection);
	draw_slice(view, selection, area_next_pen(&area));
	element_draw(&selection->sides, selection->element,
		     area_take_bottom(&area, ELEMENT_HEIGHT));
	grid_draw(&view->grid, &selection->sides, selection->element, area);
}

// Where nothing is out of tolerance, any difference counts.
static enum match worth_finding(const struct selection *selection)
{
	return selection->tensor->out_of_tolerance ? MATCH_WRONG : MATCH_CLOSE;
}

static bool tensor_view_work(struct app *app, void *state)
{
	struct tensor_view *view = state;
	struct selection *selection = &app->selection;
	if (!view->seek_left || view->serial != selection->serial)
		return false;
	int64_t budget = MIN(view->seek_left, SEEK_SLICE);
	bool found = sides_seek(&selection->sides, worth_finding(selection), view->seek_forward,
				budget, &view->seek_at);
	view->seek_left = found ? 0 : view->seek_left - budget;
	if (found && view->seek_at == selection->element)
		app_say(app, "this is the only one");
	else if (found)
		selection->element = view->seek_at;
	else if (!view->seek_left)
		app_say(app, "no element differs");
	mapped_forget(&selection->file);
	return true;
}

static void step_along(struct selection *selection, int axis, int step)
{
	const struct tensor *shape = &selection->sides.compiled;
	int64_t index = axis_index(shape, axis, selection->element) + step;
	if (index >= 0 && index < axis_size(shape, axis))
		selection->element = axis_move(shape, axis, selection->element, index);
}

// With only two axes, choosing another swaps them.
static void choose_axis(struct tensor_view *view, int *axis, int *other)
{
	int next = next_axis(&view->shape, *axis, 1, *axis, *other);
	if (next < 0) {
		next = *other;
		*other = *axis;
	}
	*axis = next;
	choose_slice_axis(view, *axis, -1);
}

static bool rearrange(struct tensor_view *view, const struct sides *sides, enum action action)
{
	struct grid *grid = &view->grid;
	if (action == ACTION_ROW_AXIS)
		choose_axis(view, &grid->row_axis, &grid->column_axis);
	else if (action == ACTION_COLUMN_AXIS)
		choose_axis(view, &grid->column_axis, &grid->row_axis);
	else if (action == ACTION_SLICE_AXIS)
		choose_slice_axis(view, view->slice_axis, 1);
	else if (action == ACTION_ZOOM)
		grid->zoom = (grid->zoom + 1) % (sides->float64.dtype ? N_PANELS : PANEL_FLOAT64);
	else
		return false;
	return true;
}

static bool tensor_view_handle(struct app *app, void *state, enum action action)
{
	struct tensor_view *view = state;
	struct selection *selection = &app->selection;
	if (selection_open(selection, app->capture))
		return false;
	follow_selection(view, selection);
	view->seek_left = 0;
	const struct tensor *shape = &view->shape;
	int axis = view->grid.row_axis;
	int64_t row = axis_index(shape, axis, selection->element);
	if (scroll_move(&row, action, axis_size(shape, axis), view->grid.rows.height)) {
		selection->element = axis_move(shape, axis, selection->element, row);
	} else if (action == ACTION_LEFT || action == ACTION_RIGHT) {
		step_along(selection, view->grid.column_axis, action == ACTION_LEFT ? -1 : 1);
	} else if (action == ACTION_SLICE_NEXT || action == ACTION_SLICE_PREVIOUS) {
		step_along(selection, view->slice_axis, action == ACTION_SLICE_NEXT ? 1 : -1);
	} else if (action == ACTION_WORST) {
		selection->element = selection_worst(selection);
	} else if (action == ACTION_PROMPT) {
		app_ask(app, "index: ", "");
	} else if (action == ACTION_NEXT || action == ACTION_PREVIOUS) {
		view->seek_at = selection->element;
		view->seek_left = tensor_count(shape);
		view->seek_forward = action == ACTION_NEXT;
		tensor_view_work(app, view);
	} else {
		return rearrange(view, &selection->sides, action);
	}
	return true;
}

static void tensor_view_accept(struct app *app, void *state, const char *text)
{
	(void)state;
	struct selection *selection = &app->selection;
	if (*text && !selection_open(selection, app->capture))
		app_check(app, index_parse(&selection->sides.compiled, text, &selection->element));
}

const struct view_ops tensor_view_ops = {
	.title = "tensor",
	.size = sizeof(struct tensor_view),
	.draw = tensor_view_draw,
	.handle = tensor_view_handle,
	.accept = tensor_view_accept,
	.work = tensor_view_work,
};
