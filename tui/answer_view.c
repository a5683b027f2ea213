// The run's answer, over a tree of the modules in one call.
#include "panes.h"

#include "module_tree.h"
#include "report/answer.h"
#include "report/fitting.h"
#include "report/words.h"

#include <sys/param.h>

enum {
	TREE_FRAME = 2, // its rule and its titles
	LEAST_TREE = 4,
};

struct answer_view {
	const struct outline_call *call; // NULL if none was examined
	struct module_tree tree;
	struct scroll scroll;
	int64_t cursor;
	// Once the user has moved, a new report leaves them in that call.
	bool moved;
	struct call_key key;
};

static void answer_view_deinit(void *state)
{
	module_tree_deinit(&((struct answer_view *)state)->tree);
}

static void show_call(struct answer_view *view, const struct outline_call *call, bool afresh)
{
	view->call = call;
	view->key = call ? call->call->key : NO_CALL;
	module_tree_build(&view->tree, call);
	if (afresh || view->cursor >= (int64_t)view->tree.lines.count)
		view->cursor = (int64_t)module_tree_notable(&view->tree);
}

static void answer_view_reload(struct app *app, void *state)
{
	struct answer_view *view = state;
	const struct outline_call *kept =
		view->moved ? outline_find_call(&app->outline, view->key) : NULL;
	view->moved = kept;
	if (kept || !app->report)
		show_call(view, kept, false);
	else
		show_call(view, answer_call(app->report, &app->outline), true);
}

static int height_on_page(const struct paragraph *paragraph, int width)
{
	auto_page struct page page = { .width = width };
	page_add(&page, STYLE_PLAIN, paragraph->label, STYLE_PLAIN, paragraph->text);
	return (int)page.count;
}

static void draw_words(const struct app *app, struct area *area, int lines)
{
	auto_page struct page page = { .width = area->width - 2 };
	if (app->report) {
		struct paragraphs words = answer_paragraphs(app->report, app->live.session);
		answer_add_checked(&words, app->report);
		fitting_fit(&words, (struct room){ lines, page.width, height_on_page });
		page_add_paragraphs(&page, words);
	} else {
		verdict_view_add(app, NULL, &page);
	}
	struct area pane = area_take_top(area, MIN((int)page.count, area->height));
	area_take_left(&pane, 1);
	page_draw(&page, pane, NULL);
}

static void answer_view_draw(struct app *app, void *state, struct area area)
{
	struct answer_view *view = state;
	int64_t count = (int64_t)view->tree.lines.count;
	int rows = (int)MIN(count, MAX(LEAST_TREE, area.height / 3 - 1));
	draw_words(app, &area, area.height - (count ? rows + TREE_FRAME : 0));
	if (!count || area.height <= TREE_FRAME)
		return;
	auto_free char *title = call_in_words(view->key);
	auto_free char *note =
		app->outline.n_calls > 1
			? xasprintf("%td of %zu examined", view->call - app->outline.calls + 1,
				    app->outline.n_calls)
			: xstrdup("");
	struct pen rule = area_next_pen(&area);
	pen_rule(&rule, title, note);
	module_tree_draw_titles(area_next_pen(&area));
	scroll_show(&view->scroll, view->cursor, count, area.height);
	for (int64_t i = view->scroll.top; i < count && area.height; i++) {
		struct pen pen = area_next_pen(&area);
		pen.selected = i == view->cursor;
		module_tree_draw_line(&view->tree.lines.items[i], app->report, pen);
	}
}

// Opening a module goes to what the report names in it.
static void open_module(struct answer_view *view)
{
	const struct row *notable = module_tree_row(&view->tree.lines.items[view->cursor]);
	module_tree_toggle(&view->tree, view->tree.lines.items[view->cursor].module);
	show_call(view, view->call, false);
	for (size_t i = (size_t)view->cursor; notable && i < view->tree.lines.count; i++)
		if (module_tree_row(&view->tree.lines.items[i]) == notable)
			view->cursor = (int64_t)i;
}

static bool fold(struct app *app, struct answer_view *view, enum action action)
{
	const struct tree_line *line = &view->tree.lines.items[view->cursor];
	if (action == ACTION_LEFT && !line->open) {
		view->cursor = (int64_t)line->parent;
	} else if (action != ACTION_ENTER && action != ACTION_LEFT && action != ACTION_RIGHT) {
		return false;
	} else if (line->row) {
		app_show(app, action == ACTION_ENTER ? VIEW_TENSOR : VIEW_ANSWER);
	} else if (!line->open) {
		open_module(view);
	} else if (action != ACTION_RIGHT) {
		module_tree_toggle(&view->tree, line->module);
		show_call(view, view->call, false);
	}
	return true;
}

void answer_view_select(struct app *app)
{
	const struct answer_view *view = app->states[VIEW_ANSWER];
	const struct tree_line *line = list_at(view->tree.lines, view->cursor);
	if (line && module_tree_row(line))
		timeline_select(app, module_tree_row(line));
}

static bool answer_view_handle(struct app *app, void *state, enum action action)
{
	struct answer_view *view = state;
	int64_t count = (int64_t)view->tree.lines.count;
	if (view->call && (action == ACTION_NEXT || action == ACTION_PREVIOUS)) {
		size_t calls = app->outline.n_calls;
		size_t at = (size_t)(view->call - app->outline.calls);
		show_call(
			view,
			&app->outline.calls[(at + (action == ACTION_NEXT ? 1 : calls - 1)) % calls],
			true);
	} else if (!count || (!scroll_move(&view->cursor, action, count, view->scroll.height) &&
			      !fold(app, view, action))) {
		return false;
	}
	view->moved = true;
	answer_view_select(app);
	return true;
}

const struct view_ops answer_view_ops = {
	.title = "answer",
	.size = sizeof(struct answer_view),
	.deinit = answer_view_deinit,
	.draw = answer_view_draw,
	.handle = answer_view_handle,
	.reload = answer_view_reload,
};
