// What the script printed, and a way to answer it.
#include "panes.h"

#include <sys/param.h>

struct output_view {
	int64_t hidden; // lines below the last that is shown
	int height;
};

// Ends with the line before `end`.
static void draw_lines(const struct scrollback *output, size_t end, struct area area)
{
	auto_page struct page page = { .width = area.width };
	size_t start = end - MIN(end, (size_t)area.height);
	for (size_t line = start; line < end; line++)
		page_add(&page, STYLE_PLAIN, " ", STYLE_PLAIN, scrollback_line(output, line));
	page_draw(&page, area, &(struct scroll){ .top = INT64_MAX });
}

void output_view_draw_tail(const struct app *app, struct area area)
{
	draw_lines(&app->live.output, scrollback_count(&app->live.output), area);
}

static void output_view_draw(struct app *app, void *state, struct area area)
{
	struct output_view *view = state;
	size_t count = scrollback_count(&app->live.output);
	view->height = area.height;
	view->hidden = MIN(view->hidden, (int64_t)count);
	if (count)
		draw_lines(&app->live.output, count - (size_t)view->hidden, area);
	else if (app->options->capture && !*app->report->run.output)
		page_draw_note(area,
			       "This capture has none of the script's output. A batch run passes"
			       " it through instead.");
	else
		page_draw_note(area, "The script has printed nothing.");
}

// The fewest lines from the first that fill the view, which is as far up as it scrolls.
static int64_t first_screenful(const struct scrollback *output, int height)
{
	struct area screen = draw_screen();
	auto_page struct page page = { .width = screen.width };
	size_t count = 0;
	for (; count < scrollback_count(output); count++) {
		page_add(&page, STYLE_PLAIN, " ", STYLE_PLAIN, scrollback_line(output, count));
		if (page.count > (size_t)height)
			break;
	}
	return (int64_t)MAX(count, 1);
}

static bool output_view_handle(struct app *app, void *state, enum action action)
{
	struct output_view *view = state;
	if (action == ACTION_PROMPT || action == ACTION_ENTER) {
		if (!app->live.session)
			app_say(app, "no script is running");
		else if (action == ACTION_PROMPT)
			app_ask(app, "input: ", "");
		else
			session_send_input(app->live.session, "\004");
		return true;
	}
	int64_t most = (int64_t)scrollback_count(&app->live.output) -
		       first_screenful(&app->live.output, view->height);
	int64_t top = most - view->hidden;
	if (!scroll_move(&top, action, most + 1, view->height - 1))
		return false;
	view->hidden = MAX(most - top, 0);
	return true;
}

static void output_view_accept(struct app *app, void *state, const char *text)
{
	(void)state;
	auto_free char *line = xasprintf("%s\n", text);
	if (app->live.session)
		session_send_input(app->live.session, line);
}

const struct view_ops output_view_ops = {
	.title = "output",
	.size = sizeof(struct output_view),
	.draw = output_view_draw,
	.handle = output_view_handle,
	.accept = output_view_accept,
};
