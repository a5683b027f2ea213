#include "panes.h"

#include "capture/children.h"
#include "capture/folder.h"
#include "report/words.h"
#include "util/clock.h"

#include <signal.h>
#include <string.h>

enum {
	RELOAD_MS = 200,
	// Reloading a large report takes at most about a tenth of the time.
	RELOAD_SHARE = 10,
};

void live_deinit(struct live *live)
{
	session_destroy(live->session);
	scrollback_deinit(&live->output);
	free(live->trouble);
	*live = (struct live){ 0 };
}

struct error *live_start(struct app *app)
{
	struct live *live = &app->live;
	live->options = *app->options->session;
	live->options.own_terminal = true;
	live->started_ms = clock_ms();
	live->process = PROCESS_GRAVEST;
	TRY(session_create(&live->options, &live->session));
	session_set_breakpoints(live->session, app->options->breakpoints);
	session_run_to(live->session, app->options->paused ? GOAL_KERNEL : GOAL_END);
	return NULL;
}

static void reload(struct app *app)
{
	struct live *live = &app->live;
	int64_t before = clock_ms();
	live->revision = session_revision(live->session);
	app_set_report(app, session_snapshot(live->session, live->process));
	live->reload_ms = clock_ms() + RELOAD_MS + RELOAD_SHARE * (clock_ms() - before);
}

void live_show_process(struct app *app, int64_t process)
{
	app->live.process = process;
	reload(app);
}

void live_dispatch(struct app *app)
{
	struct live *live = &app->live;
	session_dispatch(live->session);
	auto_buffer struct buffer printed = { 0 };
	session_take_output(live->session, &printed);
	scrollback_feed(&live->output, printed.data, printed.length);

	struct session_status status = session_status(live->session);
	enum session_state state = status.state;
	bool is_new_pause = state == SESSION_PAUSED && !live->pause_shown;
	live->pause_shown = state == SESSION_PAUSED;
	if (state == SESSION_ENDED) {
		const char *trouble = session_trouble(live->session);
		const struct report *report = report_hold(session_report(live->session));
		live->trouble = trouble ? xstrdup(trouble) : NULL;
		session_destroy(take(live->session));
		app_set_report(app, report);
		// After trouble, the script's output below the timeline says more.
		if (app->view == VIEW_TIMELINE && timeline_follows_run(app) &&
		    !app->prompt.accept && !live->trouble)
			app_show(app, VIEW_ANSWER);
	} else if (is_new_pause) {
		live_show_process(app, status.process);
	} else if (session_revision(live->session) != live->revision &&
		   clock_ms() >= live->reload_ms) {
		reload(app);
	}
}

// False if there was none of that name.
static bool remove_breakpoint(struct lines *breakpoints, const char *name)
{
	for (size_t i = 0; i < breakpoints->count; i++) {
		if (strcmp(breakpoints->items[i], name) == 0) {
			free(breakpoints->items[i]);
			list_remove(*breakpoints, i);
			return true;
		}
	}
	return false;
}

static void toggle_breakpoint(struct app *app, const char *name)
{
	struct lines *breakpoints = app->options->breakpoints;
	struct session *session = app->live.session;
	if (remove_breakpoint(breakpoints, name)) {
		app_say(app, "no longer breaking on %s", name);
	} else if (*name) {
		*list_add(*breakpoints) = text_valid(name);
		app_say(app, "breaking on %s%s", name, session ? "" : "; r restarts the script");
	}
	if (session)
		session_set_breakpoints(session, breakpoints);
}

static void ask_for_breakpoint(struct app *app)
{
	const struct selection *selection = &app->selection;
	auto_free char *kernel =
		kernel_in_brief(selection->tensor ? selection->tensor->kernel : "");
	const char *op = place_or_nowhere(selection->place)->op;
	prompt_open(&app->prompt,
		    "break on (kernel, op, module or line): ", selection->is_kernel ? kernel : op,
		    toggle_breakpoint);
}

static void restart(struct app *app)
{
	visit_deinit(&app->visit);
	remedy_deinit(&app->remedy);
	live_deinit(&app->live);
	app_set_report(app, NULL);
	app_show(app, VIEW_TIMELINE);
	auto_error struct error *err = live_start(app);
	app->live.trouble = err ? xstrdup(err->message) : NULL;
}

static void run_to(struct app *app, enum session_goal goal)
{
	app->live.pause_shown = false;
	if (goal == GOAL_END)
		app->live.process = PROCESS_GRAVEST;
	if (app->live.session)
		session_run_to(app->live.session, goal);
	else
		app_say(app, "the script has ended; r restarts it, and b sets a breakpoint");
}

void live_act(struct app *app, enum action action)
{
	struct session *session = app->live.session;
	if ((action == ACTION_INTERRUPT || action == ACTION_QUIT) && session)
		session_interrupt(session, SIGINT);
	if (action < ACTION_PAUSE || action > ACTION_RESTART || app->quitting)
		return;
	if (app->options->capture)
		app_say(app, "this is a saved capture, so no script is running");
	else if (action == ACTION_BREAK)
		ask_for_breakpoint(app);
	else if (action == ACTION_RESTART)
		restart(app);
	else if (action == ACTION_CONTINUE)
		run_to(app, GOAL_END);
	else if (action == ACTION_RUN_TO_DIVERGENCE)
		run_to(app, GOAL_DIVERGENCE);
	else if (action == ACTION_STEP_KERNEL ||
		 (action == ACTION_PAUSE &&
		  (!session || session_status(session).state != SESSION_PAUSED)))
		run_to(app, GOAL_KERNEL);
}

char *live_in_words(const struct live *live)
{
	struct session_status status = session_status(live->session);
	auto_free char *words = session_status_in_words(&status);
	if (status.state == SESSION_PAUSED)
		return take(words);
	return xasprintf("%s (%lld s)", words, (long long)(clock_ms() - live->started_ms) / 1000);
}

void live_load_output(struct app *app)
{
	auto_buffer struct buffer text = { 0 };
	auto_report struct report *scripts = NULL;
	if (app->report->processes.count)
		error_destroy(children_load_other(app->folder, app->report->processes,
						  PROCESS_SCRIPT, &scripts));
	const struct report *owner = scripts ? scripts : app->report;
	error_destroy(folder_read_inside(app->folder, owner->run.output, &text));
	scrollback_feed(&app->live.output, text.data, text.length);
}
