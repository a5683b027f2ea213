// The user's Python beside the generated code, with the lines of the selection marked.
#include "app.h"

#include "capture/folder.h"
#include "code.h"
#include "report/words.h"

#include <string.h>
#include <sys/param.h>

enum side {
	SIDE_GENERATED,
	SIDE_PYTHON,
	N_SIDES,
};

struct pane {
	struct code code;
	struct error *problem;
	struct scroll scroll;
	size_t anchor; // the marked line last brought into sight
	bool placed;
};

struct source_view {
	const struct report *report; // that the rest borrows from
	const struct place *place;
	int64_t serial; // of the selection
	bool is_value;
	struct lines python;
	struct listing listing;
	struct pane panes[N_SIDES];
	enum side focus;
	bool zoomed;
};

static void source_view_deinit(void *state)
{
	struct source_view *view = state;
	lines_deinit(&view->python);
	listing_deinit(&view->listing);
	for (int side = 0; side < N_SIDES; side++)
		error_destroy(view->panes[side].problem);
	report_release(view->report);
	*view = (struct source_view){ .focus = view->focus, .zoomed = view->zoomed };
}

static struct error *load_python(struct source_view *view, const char *capture)
{
	foreach (file, view->report->files) {
		if (!*file->file || strcmp(file->file, view->place->file) != 0)
			continue;
		auto_buffer struct buffer text = { 0 };
		TRY(folder_read_inside(capture, file->path, &text));
		lines_init(&view->python, buffer_text(&text));
		return NULL;
	}
	return error_format("its source file is not in the capture");
}

static void follow_selection(struct source_view *view, const struct app *app)
{
	const struct selection *selection = &app->selection;
	if (view->serial == selection->serial && selection_is_at(selection, view->place) &&
	    view->is_value == selection->is_value)
		return;
	source_view_deinit(view);
	view->report = report_hold(selection->report);
	view->place = selection->place;
	view->serial = selection->serial;
	view->is_value = selection->is_value;

	struct pane *python = &view->panes[SIDE_PYTHON];
	python->problem = load_python(view, app->capture);
	python->anchor = (size_t)MAX(view->place->line, 0);
	python->code = (struct code){ &view->python, .line = python->anchor, .op = -1 };

	struct pane *generated = &view->panes[SIDE_GENERATED];
	const struct tensor_record *tensor = selection->tensor;
	const char *value = tensor ? tensor->value : "";
	generated->problem =
		listing_init(&view->listing, app->capture, view->report,
			     tensor ? tensor->place.call : NO_CALL, tensor ? tensor->launch : -1);
	generated->code =
		(struct code){ &view->listing.lines, &view->listing, view->listing.call_line,
			       view->place->op_index, view->is_value ? value : NULL };
	generated->anchor = code_next_marked(&generated->code, 0, true);
	// An op that only moves elements has no lines of its own, but a variable holds its result.
	if (!generated->anchor)
		generated->anchor = generated->code.line = listing_holder(&view->listing, value);
}

static void draw_pane(struct source_view *view, enum side side, struct area area)
{
	struct pane *pane = &view->panes[side];
	auto_free char *kernel = kernel_in_brief(view->listing.name ? view->listing.name : "");
	auto_free char *title =
		side == SIDE_PYTHON
			? xstrdup(basename(view->place->file))
			: xasprintf(view->listing.call_line ? "the call of %s" : "%s", kernel);
	struct pen pen = area_next_pen(&area);
	pen_rule(&pen, title, side == view->focus && !view->zoomed ? "scrolls" : "");
	if (pane->problem) {
		page_draw_note(area, pane->problem->message);
		return;
	}
	if (!pane->placed)
		code_show(&pane->code, &pane->scroll, pane->anchor, area);
	pane->placed = true;
	code_draw(&pane->code, &pane->scroll, area);
}

static void source_view_draw(struct app *app, void *state, struct area area)
{
	struct source_view *view = state;
	if (!app->selection.place) {
		page_draw_note(area, "no op is selected");
		return;
	}
	follow_selection(view, app);
	auto_free char *name = selection_in_words(&app->selection);
	struct pen pen = area_next_pen(&area);
	pen_put(&pen, STYLE_STRONG, name);
	const struct pane *generated = &view->panes[SIDE_GENERATED];
	if (!generated->problem && !generated->anchor)
		pen_put(&pen, STYLE_FAINT, "  no generated line is known to be its");
	if (view->zoomed) {
		draw_pane(view, view->focus, area);
		return;
	}
	draw_pane(view, SIDE_PYTHON, area_take_left(&area, area.width * 2 / 5));
	struct area divider = area_take_left(&area, 1);
	while (divider.height) {
		pen = area_next_pen(&divider);
		pen_put(&pen, STYLE_FAINT, glyph(GLYPH_DOWN));
	}
	draw_pane(view, SIDE_GENERATED, area);
}

static bool source_view_handle(struct app *app, void *state, enum action action)
{
	struct source_view *view = state;
	struct pane *pane = &view->panes[view->focus];
	if (!app->selection.place || !view->place)
		return false;
	if (action == ACTION_NEXT || action == ACTION_PREVIOUS) {
		pane->anchor = code_next_marked(&pane->code, pane->anchor, action == ACTION_NEXT);
		pane->placed = false;
	} else if (action == ACTION_TOGGLE) {
		view->focus = view->focus == SIDE_PYTHON ? SIDE_GENERATED : SIDE_PYTHON;
	} else if (action == ACTION_LEFT || action == ACTION_RIGHT) {
		view->focus = action == ACTION_LEFT ? SIDE_PYTHON : SIDE_GENERATED;
	} else if (action == ACTION_ZOOM) {
		view->zoomed = !view->zoomed;
	} else {
		return scroll_handle(&pane->scroll, action);
	}
	return true;
}

const struct view_ops source_view_ops = {
	.title = "source",
	.size = sizeof(struct source_view),
	.deinit = source_view_deinit,
	.draw = source_view_draw,
	.handle = source_view_handle,
};
