// A kernel that is stopped in the debugger: its line, its variables and the gdb prompt.
#include "app.h"

#include "code.h"
#include "report/numbers.h"
#include "report/words.h"
#include "rerun/rerun.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
	SIDE_BY_SIDE = 140,
};

enum pane {
	PANE_VARIABLES,
	PANE_CODE,
	PANE_CONSOLE,
	N_PANES,
};

// A step, or a line typed at the prompt, that came before the debugger was ready for it.
struct pending {
	enum action action;
	char *command; // for ACTION_PROMPT
};

struct kernel_view {
	int64_t serial;
	size_t line; // that the code was scrolled to
	size_t console_length;
	struct scroll scrolls[N_PANES];
	struct page variables; // as of the last stop, so that stepping does not flicker
	enum pane focus;
	LIST(struct pending) pending;
};

static void kernel_view_deinit(void *state)
{
	struct kernel_view *view = state;
	page_deinit(&view->variables);
	foreach (next, view->pending)
		free(next->command);
	free(view->pending.items);
	*view = (struct kernel_view){ 0 };
}

static void add_op(struct page *page, const struct listing *listing, int64_t op)
{
	const struct op_origin *origin = op_origin_at(listing->origins.ops, op);
	if (!origin) {
		page_add(page, STYLE_PLAIN, " ", STYLE_HEADING, "other temporaries");
		return;
	}
	struct place place = { origin->op,     origin->file, origin->line,
			       origin->module, NO_CALL,	     .op_index = op };
	auto_free char *words = place_in_words(&place);
	page_add(page, STYLE_PLAIN, " ", STYLE_HEADING, words);
}

static void add_variables(struct page *page, const struct rerun_status *status,
			  const struct stepper_view *stop)
{
	int64_t lane = stop->at_element ? status->lane : -1;
	int64_t op = INT64_MIN;
	int width = 0;
	for (size_t i = 0; i < stop->locals->count; i++)
		width = MAX(width, (int)strlen(stop->locals->items[i].name));
	for (size_t i = 0; i < stop->locals->count; i++) {
		const struct local *local = &stop->locals->items[i];
		if (!local->origin)
			continue;
		int64_t own = local_op(local);
		if (own != op)
			add_op(page, status->listing, op = own);
		auto_free char *label = xasprintf("   %-*s  ", width, local->name);
		auto_free char *value = local_in_words(local, lane);
		page_add(page, STYLE_STRONG, label, STYLE_PLAIN, value);
	}
}

static void draw_indices(const struct rerun_status *status, const struct stepper_view *stop,
			 struct pen pen)
{
	bool vectors = false;
	auto_free char *block = status->block ? numbers_in_words(*status->block) : NULL;
	pen_put(&pen, STYLE_FAINT, block ? "block " : "loop");
	pen_put(&pen, STYLE_STRONG, block ? block : "");
	for (size_t i = 0; i < stop->locals->count; i++) {
		const struct local *local = &stop->locals->items[i];
		auto_free char *value = local_in_words(local, -1);
		vectors |= local->lanes > 1;
		if (!local->origin)
			pen_printf(&pen, STYLE_STRONG, "  %s = %s", local->name, value);
	}
	if (stop->at_element && status->lane >= 0 && vectors)
		pen_printf(&pen, STYLE_PLAIN, "  lane [%lld]", (long long)status->lane);
}

static void draw_title(struct kernel_view *view, enum pane pane, const char *title,
		       struct area *area)
{
	const struct scroll *scroll = &view->scrolls[pane];
	bool more = pane == PANE_CODE || scroll->count > area->height - 1;
	struct pen pen = area_next_pen(area);
	pen_rule(&pen, title, pane == view->focus && more ? "scrolls" : "");
}

static void draw_console(struct kernel_view *view, const char *text, struct area area)
{
	auto_page struct page page = { .width = area.width };
	struct lines lines;
	lines_init(&lines, text);
	for (size_t i = 0; i < lines.count; i++)
		page_add(&page, STYLE_PLAIN, " ",
			 strncmp(lines.items[i], "(gdb)", 5) ? STYLE_PLAIN : STYLE_STRONG,
			 lines.items[i]);
	lines_deinit(&lines);
	if (strlen(text) != view->console_length)
		view->scrolls[PANE_CONSOLE].top = INT64_MAX;
	view->console_length = strlen(text);
	draw_title(view, PANE_CONSOLE, "gdb", &area);
	page_draw(&page, area, &view->scrolls[PANE_CONSOLE]);
}

static void draw_stop(struct kernel_view *view, struct rerun *rerun,
		      const struct rerun_status *status, bool prompting, struct area area)
{
	struct stepper_view stop = rerun_view(rerun);
	if (stop.note) {
		struct pen note = area_next_pen(&area);
		pen_put(&note, STYLE_PLAIN, stop.note);
	}
	struct pen indices = area_next_pen(&area);
	if (stop.stopped)
		draw_indices(status, &stop, indices);
	else
		pen_put(&indices, STYLE_FAINT, "running");
	if (prompting || view->focus == PANE_CONSOLE)
		draw_console(view, stop.console, area_take_bottom(&area, area.height * 2 / 5));

	bool wide = area.width >= SIDE_BY_SIDE;
	struct area source = wide ? area_take_left(&area, area.width * 3 / 5) : area;
	area_take_left(&area, wide);
	if (stop.stopped) {
		page_deinit(&view->variables);
		view->variables = (struct page){ .width = area.width };
		add_variables(&view->variables, status, &stop);
	}
	if (!wide)
		area = area_take_bottom(&source,
					MIN((int)view->variables.count + 1, source.height / 2));

	struct code code = { &status->listing->lines, status->listing,
			     stop.stopped ? stop.line : view->line, -1, NULL };
	auto_free char *kernel = kernel_in_brief(status->listing->name);
	auto_free char *title = code.line ? xasprintf(stop.at_element ? "%s: line %zu has just run"
								      : "%s: line %zu runs next",
						      kernel, code.line)
					  : xasprintf("outside %s", kernel);
	draw_title(view, PANE_CODE, title, &source);
	if (code.line != view->line || view->scrolls[PANE_CODE].height != source.height / 2 + 1)
		code_show(&code, &view->scrolls[PANE_CODE], code.line, source);
	// The latest temporaries are the last.
	if (code.line != view->line)
		view->scrolls[PANE_VARIABLES].top = INT64_MAX;
	view->line = code.line;
	code_draw(&code, &view->scrolls[PANE_CODE], source);
	draw_title(view, PANE_VARIABLES, "temporaries", &area);
	page_draw(&view->variables, area, &view->scrolls[PANE_VARIABLES]);
}

static void draw_values(const struct visit *visit, const struct rerun_status *status,
			struct pen pen)
{
	pen_printf(&pen, STYLE_PLAIN, "eager %s, compiled %s",
		   number_in_full(visit->dtype, visit->eager).text,
		   number_in_full(visit->dtype, visit->compiled).text);
	if (status->state != RERUN_INSIDE)
		return;
	if (status->value == visit->compiled || (isnan(status->value) && isnan(visit->compiled)))
		pen_put(&pen, STYLE_PLAIN, ", and the same in this debug build");
	else
		pen_printf(&pen, STYLE_WRONG, ", but %s in this debug build",
			   number_in_full(visit->dtype, status->value).text);
}

static void kernel_view_draw(struct app *app, void *state, struct area area)
{
	static const char *const progress[] = {
		[RERUN_STARTING] = "Starting PyTorch.",
		[RERUN_BUILDING] = "Making a debug build of the kernel. Only the first takes long.",
		[RERUN_SEEKING] = "Running the kernel up to this element.",
	};
	struct kernel_view *view = state;
	if (!app->visit.rerun) {
		page_draw_note(
			area, "No kernel is stopped. Choose an element in the tensor view and press"
			      " Enter, or press K for the worst element of the selected tensor.");
		return;
	}
	if (view->serial != app->visit.serial)
		kernel_view_deinit(view);
	view->serial = app->visit.serial;
	struct rerun_status status = rerun_status(app->visit.rerun);
	struct pen pen = area_next_pen(&area);
	pen_printf(&pen, STYLE_STRONG, "element %s", app->visit.subject);
	draw_values(&app->visit, &status, area_next_pen(&area));
	if (status.state == RERUN_INSIDE)
		draw_stop(view, app->visit.rerun, &status, app->prompt.accept != NULL, area);
	else
		page_draw_note(area, status.state == RERUN_ENDED ? status.ending
								 : progress[status.state]);
}

// NULL unless a debugger is inside the kernel.
static struct rerun *steppable(const struct app *app)
{
	struct rerun *rerun = app->visit.rerun;
	bool inside = rerun && rerun_status(rerun).state == RERUN_INSIDE;
	return inside && rerun_view(rerun).can_step ? rerun : NULL;
}

// Keys that come faster than the debugger answers wait their turn.
static bool kernel_view_work(struct app *app, void *state)
{
	struct kernel_view *view = state;
	struct rerun *rerun = steppable(app);
	if (!view->pending.count || !rerun || !rerun_view(rerun).stopped)
		return false;
	struct pending *next = view->pending.items;
	if (next->action == ACTION_PROMPT)
		rerun_command(rerun, next->command);
	else if (next->action == ACTION_STEP_LINE)
		rerun_next_line(rerun);
	else
		rerun_continue(rerun);
	free(next->command);
	list_remove(view->pending, 0);
	return true;
}

static bool kernel_view_handle(struct app *app, void *state, enum action action)
{
	struct kernel_view *view = state;
	bool steers = action == ACTION_STEP_LINE || action == ACTION_FINISH_KERNEL ||
		      action == ACTION_PROMPT;
	if (steers && !steppable(app))
		app_say(app, "no kernel is stopped in the debugger");
	else if (action == ACTION_PROMPT)
		app_ask(app, "(gdb) ", "");
	else if (steers)
		list_add(view->pending)->action = action;
	else if (action == ACTION_TOGGLE)
		view->focus = (view->focus + 1) % N_PANES;
	else
		return scroll_handle(&view->scrolls[view->focus], action);
	return true;
}

static void kernel_view_accept(struct app *app, void *state, const char *text)
{
	struct kernel_view *view = state;
	if (!*text || !steppable(app))
		return;
	*list_add(view->pending) = (struct pending){ ACTION_PROMPT, text_valid(text) };
	app_ask(app, "(gdb) ", "");
}

const struct view_ops kernel_view_ops = {
	.title = "kernel",
	.size = sizeof(struct kernel_view),
	.deinit = kernel_view_deinit,
	.draw = kernel_view_draw,
	.handle = kernel_view_handle,
	.accept = kernel_view_accept,
	.work = kernel_view_work,
};
