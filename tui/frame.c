// What surrounds every view: the tabs above, and the run's progress and the keys below.
#include "app.h"

#include "page.h"
#include "report/words.h"

#include <string.h>

enum {
	LEAST_WIDTH = 40,
	LEAST_HEIGHT = 12,
	PROGRESS_WIDTH = 10,
};

static void draw_tabs(const struct app *app, struct pen pen)
{
	bool brief = pen.end < 73;
	for (int view = 0; view < VIEW_HELP; view++) {
		pen.selected = view == (int)app->view;
		// Where room is short, neighbours share the space or the bracket between them.
		bool shares = !brief && pen.end < 90;
		if (pen.selected || !shares || view != (int)app->view + 1)
			pen_put(&pen, STYLE_STRONG, pen.selected ? "[" : " ");
		pen_printf(&pen, STYLE_STRONG, "%d", view);
		if (!brief || pen.selected)
			pen_printf(&pen, STYLE_PLAIN, " %s", views[view]->title);
		if (pen.selected || !shares)
			pen_put(&pen, STYLE_PLAIN, pen.selected ? "]" : " ");
	}
	pen.selected = false;
	if (app->report ? app->report->run.virtual_gpu : app->options->session->virtual_gpu)
		pen_put(&pen, STYLE_SOURCE, app->view == VIEW_HELP - 1 ? "virtual" : " virtual");
	const char *script =
		basename(app->report ? app->report->run.script : app->options->session->target);
	if (pen.end - pen.x > draw_width(script) + 2)
		pen_field(&pen, STYLE_FAINT, pen.end - pen.x - 1, script);
}

static void draw_process(const struct app *app, struct pen pen)
{
	auto_free char *name = report_process_in_words(app->report);
	pen_printf(&pen, STYLE_STRONG, " %s", name);
	pen_printf(&pen, STYLE_FAINT, "   P shows the next of %zu", app->report->processes.count);
}

static void draw_progress(const struct app *app, struct pen pen)
{
	struct session_status status = session_status(app->live.session);
	auto_free char *words = live_in_words(&app->live);
	if (status.activity == ACTIVITY_EXAMINING && status.state == SESSION_RUNNING &&
	    status.kernel) {
		pen_put(&pen, STYLE_FAINT, " [");
		pen_bar(&pen, STYLE_HEADING, PROGRESS_WIDTH,
			(double)status.launch / (double)status.n_launches);
		pen_put(&pen, STYLE_FAINT, "]");
	}
	pen_put(&pen, STYLE_PLAIN, " ");
	pen_finish(&pen, status.state == SESSION_PAUSED ? STYLE_SOURCE : STYLE_STRONG, words);
}

// Returns their width, and stops at the first that does not fit.
static int draw_hints(struct pen *pen, int scope, bool draw)
{
	int width = 0;
	for (size_t i = 0; i < n_bindings; i++) {
		if (bindings[i].scope != scope || !bindings[i].hint)
			continue;
		auto_free char *key = keys_in_words(&bindings[i], false);
		int own = draw_width(key) + draw_width(bindings[i].hint) + 3;
		width += own;
		if (!draw)
			continue;
		if (own > pen->end - pen->x)
			break;
		pen_printf(pen, STYLE_STRONG, " %s", key);
		pen_printf(pen, STYLE_FAINT, " %s ", bindings[i].hint);
	}
	return width;
}

static void draw_keys(const struct app *app, struct pen pen)
{
	struct pen last = pen;
	pen.end -= draw_hints(&last, SCOPE_EVERYWHERE, false);
	last.x = pen.end;
	if (app->live.session && app->view == VIEW_TIMELINE)
		draw_hints(&pen, SCOPE_LIVE, true);
	draw_hints(&pen, (int)app->view, true);
	draw_hints(&last, SCOPE_EVERYWHERE, true);
}

void frame_draw(struct app *app)
{
	struct area area = draw_screen();
	draw_begin();
	if (area.width < LEAST_WIDTH || area.height < LEAST_HEIGHT) {
		page_draw_note(area, "The terminal is too small.");
		draw_end(NULL);
		return;
	}
	draw_tabs(app, area_next_pen(&area));
	if (app->report && app->report->processes.count)
		draw_process(app, area_next_pen(&area));
	auto_page struct page message = { .width = area.width };
	if (app->message)
		page_add(&message, STYLE_PLAIN, " ", STYLE_STRONG, app->message);
	struct pen last = { 0 };
	if (app->prompt.accept || !message.count)
		last = area_pen(area_take_bottom(&area, 1), 0);
	page_draw(&message, area_take_bottom(&area, (int)message.count), NULL);
	if (app->live.session)
		draw_progress(app, area_pen(area_take_bottom(&area, 1), 0));
	views[app->view]->draw(app, app->states[app->view], area);
	if (app->prompt.accept)
		prompt_draw(&app->prompt, &last);
	else if (!message.count)
		draw_keys(app, last);
	draw_end(app->prompt.accept ? &last : NULL);
}
