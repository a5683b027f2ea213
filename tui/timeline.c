// The user's ops in order, with the verdict below.
#include "panes.h"

#include "report/words.h"
#include "table.h"
#include "util/text.h"

#include <string.h>
#include <sys/param.h>

enum {
	LEAST_VERDICT = 6,
	OUTPUT_HEIGHT = 5,
};

struct timeline {
	struct outline_lines lines;
	struct table table;
	struct scroll scroll;
	int64_t cursor;
	struct line_key key; // of the cursor's line
	bool moved;	     // by the user; until then the cursor follows the run
	char *search;	     // NULL outside a search
};

static void timeline_deinit(void *state)
{
	struct timeline *timeline = state;
	outline_lines_deinit(&timeline->lines);
	free(timeline->search);
}

static const struct line *current(const struct timeline *timeline)
{
	return timeline->lines.count ? &timeline->lines.items[timeline->cursor] : NULL;
}

static void go_to(struct app *app, struct timeline *timeline, int64_t at)
{
	timeline->cursor = MAX(MIN(at, (int64_t)timeline->lines.count - 1), 0);
	const struct line *line = current(timeline);
	selection_set(&app->selection, app->report, line && line->row ? line->row->place : NULL,
		      line ? line->tensor : NULL);
	if (!line)
		return;
	app->selection.is_value = line->kind == LINE_VALUE;
	app->selection.is_kernel = line->kind == LINE_KERNEL;
	timeline->key = line_key(line);
}

static void rebuild(struct app *app, struct timeline *timeline)
{
	outline_lines_build(&timeline->lines, &app->outline);
	int64_t at = outline_lines_find(&timeline->lines, timeline->key.text);
	go_to(app, timeline, at < 0 ? timeline->cursor : at);
}

static int64_t line_of(const struct timeline *timeline, const struct row *row)
{
	for (size_t i = 0; row && i < timeline->lines.count; i++)
		if (timeline->lines.items[i].kind == LINE_OP && timeline->lines.items[i].row == row)
			return (int64_t)i;
	return -1;
}

// The first divergence; or the culprit, where no value is wrong; or the latest op, while it runs.
static int64_t natural_line(const struct app *app, const struct timeline *timeline)
{
	const struct report *report = app->report;
	int64_t at = -1;
	if (report && report->first_divergence)
		at = line_of(timeline,
			     outline_find_row(&app->outline, &report->first_divergence->place));
	if (report && at < 0)
		at = line_of(timeline, outline_find_row(&app->outline, report->culprit));
	if (at >= 0 || app->live.session)
		return at < 0 ? INT64_MAX : at;
	for (at = 0; at < (int64_t)timeline->lines.count; at++)
		if (timeline->lines.items[at].kind == LINE_OP)
			return at;
	return 0;
}

static void timeline_reload(struct app *app, void *state)
{
	struct timeline *timeline = state;
	table_measure(&timeline->table, app->report, &app->outline);
	timeline->moved &= app->report != NULL;
	rebuild(app, timeline);
	if (!timeline->moved)
		go_to(app, timeline, natural_line(app, timeline));
}

void timeline_select(struct app *app, const struct row *row)
{
	struct timeline *timeline = app->states[VIEW_TIMELINE];
	if (line_of(timeline, row) < 0) {
		timeline->lines.only_diverging = false;
		outline_lines_unfold(&timeline->lines);
		rebuild(app, timeline);
	}
	go_to(app, timeline, line_of(timeline, row));
	timeline->moved = true;
}

bool timeline_follows_run(const struct app *app)
{
	return !((const struct timeline *)app->states[VIEW_TIMELINE])->moved;
}

static char *verdict_note(const struct app *app, bool cut)
{
	int64_t findings = (int64_t)app_count_findings(app);
	size_t unchecked = app->report ? app->report->unchecked.count : 0;
	struct buffer note = { 0 };
	if (findings > 1)
		buffer_printf(&note, "%lld findings; ", (long long)findings);
	if (unchecked)
		buffer_printf(&note, "%zu thing%s not checked; ", unchecked,
			      text_plural((int64_t)unchecked));
	if (note.length || cut)
		buffer_printf(&note, "%d shows all", VIEW_VERDICT);
	return buffer_take(&note);
}

// It takes what the table does not need, and in any case enough for a summary.
static void draw_verdict(struct app *app, struct timeline *timeline, struct area *area)
{
	const struct line *line = current(timeline);
	const struct finding *finding = app->report ? list_at(app->report->findings, 0) : NULL;
	if (timeline->moved && line && line->kind >= LINE_OP && line->row->finding)
		finding = line->row->finding;
	auto_page struct page page = { .width = area->width - 2 };
	if (finding && app->live.trouble)
		page_add(&page, STYLE_STRONG, "incomplete: ", STYLE_PLAIN, app->live.trouble);
	verdict_view_add(app, finding, &page);
	int spare = area->height - (int)MIN(timeline->lines.count, 1000) - 3;
	int height = MIN((int)page.count, MAX(spare, MAX(LEAST_VERDICT, area->height / 4)));
	// No sentence of the evidence is cut in half.
	while (height > LEAST_VERDICT / 2 && height < (int)page.count &&
	       !page.lines[height].label[strspn(page.lines[height].label, " ")] &&
	       page.lines[height - 1].is_item)
		height--;
	struct area pane = area_take_bottom(area, height + 1);
	struct pen pen = area_next_pen(&pane);
	auto_free char *note = verdict_note(app, height < (int)page.count);
	pen_rule(&pen, app->live.session ? "verdict so far" : "verdict", note);
	area_take_left(&pane, 1);
	page_draw(&page, pane, NULL);
}

static void draw_output(struct app *app, struct area *area, int height)
{
	struct area pane = area_take_bottom(area, height + 1);
	struct pen pen = area_next_pen(&pane);
	pen_rule(&pen, "the script's output", "");
	output_view_draw_tail(app, pane);
}

static void draw_panes(struct app *app, struct timeline *timeline, struct area *area)
{
	int printed = (int)MIN(scrollback_count(&app->live.output), 1000);
	if (!app->live.session || app_count_findings(app))
		draw_verdict(app, timeline, area);
	int spare = area->height - (int)MIN(timeline->lines.count, 1000) - 3;
	if (app->live.session)
		spare = MAX(spare, MIN(OUTPUT_HEIGHT, area->height / 4));
	if (printed && spare > 0)
		draw_output(app, area, timeline->lines.count ? MIN(printed, spare) : spare);
}

static void timeline_draw(struct app *app, void *state, struct area area)
{
	struct timeline *timeline = state;
	draw_panes(app, timeline, &area);
	if (!timeline->lines.count) {
		const char *empty = app->live.session
					    ? "Waiting for the script to call a compiled graph."
					    : "No call was examined.";
		page_draw_note(area,
			       app->outline.n_calls ? "No row diverges; f shows them all." : empty);
		return;
	}
	struct pen titles = area_next_pen(&area);
	table_draw_titles(&timeline->table, titles);
	if (timeline->lines.only_diverging) {
		titles.x = titles.end - 20;
		pen_put(&titles, STYLE_SOURCE, "diverging rows only");
	}
	table_draw_detail(current(timeline), area_pen(area_take_bottom(&area, 1), 0));
	struct scroll *scroll = &timeline->scroll;
	scroll_show(scroll, timeline->cursor, (int64_t)timeline->lines.count, area.height);
	for (int64_t i = scroll->top; i < scroll->count && area.height; i++) {
		struct pen pen = area_next_pen(&area);
		pen.selected = i == timeline->cursor;
		table_draw_line(&timeline->table, &timeline->lines.items[i], pen);
	}
}

static bool matches(const struct timeline *timeline, const struct line *line)
{
	if (!timeline->search)
		return line->kind == LINE_OP &&
		       (line->row->role != ROLE_NONE || line->row->first_divergence);
	if (line->kind == LINE_CALL)
		return false;
	if (line->kind != LINE_OP) {
		const char *name =
			line->kind == LINE_VALUE ? line->tensor->value : line->tensor->kernel;
		auto_free char *brief = kernel_in_brief(name);
		// A kernel is named after its ops, which are better found in their own rows.
		return strcasestr(line->kind == LINE_VALUE ? name : brief, timeline->search) ||
		       strcmp(name, timeline->search) == 0;
	}
	auto_free char *words = place_in_words(line->row->place);
	auto_free char *op = op_in_words(line->row->place);
	auto_free char *number = line_in_words(line->row->place, timeline->table.report);
	return strcasestr(op, timeline->search) || strcmp(number, timeline->search) == 0 ||
	       (strchr(timeline->search, ':') && strcasestr(words, timeline->search));
}

static void seek(struct app *app, struct timeline *timeline, bool forward)
{
	outline_lines_unfold(&timeline->lines);
	rebuild(app, timeline);
	int64_t count = (int64_t)timeline->lines.count;
	for (int64_t n = 1; n <= count; n++) {
		int64_t at = (timeline->cursor + (forward ? n : count - n)) % count;
		if (matches(timeline, &timeline->lines.items[at])) {
			go_to(app, timeline, at);
			return;
		}
	}
	if (timeline->search)
		app_say(app, "nothing matches %s", timeline->search);
	else
		app_say(app, "no finding names an op");
}

static void timeline_accept(struct app *app, void *state, const char *text)
{
	struct timeline *timeline = state;
	free(timeline->search);
	timeline->search = *text ? xstrdup(text) : NULL;
	if (timeline->search)
		seek(app, timeline, true);
}

static bool fold(struct app *app, struct timeline *timeline, enum action action)
{
	const struct line *line = current(timeline);
	if (!line || (action != ACTION_ENTER && action != ACTION_TOGGLE && action != ACTION_LEFT &&
		      action != ACTION_RIGHT))
		return false;
	if (action == ACTION_ENTER && line->kind >= LINE_OP) {
		app_show(app, VIEW_TENSOR);
	} else if (line->kind == LINE_VALUE || (action == ACTION_LEFT && !line->open)) {
		go_to(app, timeline,
		      action == ACTION_RIGHT ? timeline->cursor : (int64_t)line->parent);
	} else if (action != ACTION_RIGHT || !line->open) {
		outline_lines_toggle(&timeline->lines, line);
		rebuild(app, timeline);
	}
	return true;
}

static bool timeline_handle(struct app *app, void *state, enum action action)
{
	struct timeline *timeline = state;
	int64_t at = timeline->cursor;
	if (scroll_move(&at, action, (int64_t)timeline->lines.count, timeline->scroll.height)) {
		go_to(app, timeline, at);
	} else if (action == ACTION_NEXT || action == ACTION_PREVIOUS) {
		seek(app, timeline, action == ACTION_NEXT);
	} else if (action == ACTION_SEARCH) {
		app_ask(app, "/", "");
	} else if (action == ACTION_BACK) {
		free(take(timeline->search));
	} else if (action == ACTION_FILTER) {
		timeline->lines.only_diverging ^= true;
		rebuild(app, timeline);
	} else if (!fold(app, timeline, action)) {
		// A run that goes on takes the cursor along again.
		timeline->moved &= !app->live.session || action < ACTION_STEP_KERNEL ||
				   action > ACTION_RUN_TO_DIVERGENCE;
		return false;
	}
	timeline->moved |= timeline->lines.count > 0;
	return true;
}

const struct view_ops timeline_ops = {
	.title = "timeline",
	.size = sizeof(struct timeline),
	.deinit = timeline_deinit,
	.draw = timeline_draw,
	.handle = timeline_handle,
	.accept = timeline_accept,
	.reload = timeline_reload,
};
