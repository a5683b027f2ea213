#include "app.h"

#include "capture/children.h"
#include "panes.h"
#include "report/words.h"
#include "rerun/rerun.h"

#include <ctype.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

const struct view_ops *const views[N_VIEWS] = {
	[VIEW_ANSWER] = &answer_view_ops, [VIEW_TIMELINE] = &timeline_ops,
	[VIEW_TENSOR] = &tensor_view_ops, [VIEW_MAP] = &map_view_ops,
	[VIEW_SOURCE] = &source_view_ops, [VIEW_VERDICT] = &verdict_view_ops,
	[VIEW_OUTPUT] = &output_view_ops, [VIEW_KERNEL] = &kernel_view_ops,
	[VIEW_HELP] = &help_view_ops,	  [VIEW_REMEDY] = &remedy_view_ops,
};

void app_init(struct app *app, const struct tui_options *options)
{
	*app = (struct app){
		.options = options,
		.folder = options->capture ? options->capture : options->session->capture.path,
		.view = options->capture ? VIEW_ANSWER : VIEW_TIMELINE,
	};
	app->previous_view = app->view;
	app->capture = xstrdup(app->folder);
	for (int view = 0; view < N_VIEWS; view++)
		app->states[view] = xcalloc(1, views[view]->size);
}

void app_deinit(struct app *app)
{
	for (int view = 0; view < N_VIEWS; view++) {
		if (views[view]->deinit)
			views[view]->deinit(app->states[view]);
		free(app->states[view]);
	}
	visit_deinit(&app->visit);
	remedy_deinit(&app->remedy);
	live_deinit(&app->live);
	selection_deinit(&app->selection);
	outline_deinit(&app->outline);
	prompt_deinit(&app->prompt);
	report_release(app->report);
	free(app->capture);
	free(app->message);
}

static void load_report(struct app *app, const struct report *report)
{
	outline_deinit(&app->outline);
	report_release(app->report);
	app->report = report;
	free(app->capture);
	app->capture = children_folder(app->folder, report);
	outline_init(&app->outline, report);
	for (int view = 0; view < N_VIEWS; view++)
		if (views[view]->reload)
			views[view]->reload(app, app->states[view]);
}

void app_set_report(struct app *app, const struct report *report)
{
	// Each process numbers its own graphs and tensors, so the views start afresh.
	if (app->report && report && report_process(app->report) != report_process(report)) {
		visit_deinit(&app->visit);
		load_report(app, NULL);
	}
	load_report(app, report);
}

void app_show_process(struct app *app, int64_t process)
{
	if (!app->report || !app->report->processes.count)
		return;
	struct processes all = app->report->processes;
	process = processes_choose(all, process);
	struct report *report = NULL;
	if (app->live.session)
		live_show_process(app, process);
	else if (process != report_process(app->report) &&
		 app_check(app, children_load_other(app->folder, all, process, &report)))
		app_set_report(app, report);
}

static void next_process(struct app *app)
{
	int64_t count = app->report ? (int64_t)app->report->processes.count : 0;
	if (!count) {
		app_say(app, "no other process has compiled anything");
		return;
	}
	app_show_process(app, (report_process(app->report) + 1) % count);
	auto_free char *name = report_process_in_words(app->report);
	if (!app->message)
		app_say(app, "this is %s", name);
}

size_t app_count_findings(const struct app *app)
{
	return app->report ? app->report->findings.count : 0;
}

void app_show(struct app *app, enum view_id view)
{
	if (view == app->view)
		return;
	app->previous_view = app->view == VIEW_HELP ? VIEW_TIMELINE : app->view;
	app->view = view;
}

void app_say(struct app *app, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *message = xvasprintf(format, arguments);
	va_end(arguments);
	free(app->message);
	app->message = message;
}

bool app_check(struct app *app, struct error *error)
{
	bool fine = !error;
	if (error)
		app_say(app, "%s", error->message);
	error_destroy(error);
	return fine;
}

static void accept_for_view(struct app *app, const char *text)
{
	views[app->view]->accept(app, app->states[app->view], text);
}

void app_ask(struct app *app, const char *label, const char *text)
{
	prompt_open(&app->prompt, label, text, accept_for_view);
}

static void on_trust(struct app *app, const char *answer)
{
	app->trusted = strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
	if (app->trusted)
		app->awaits_trust(app);
}

bool app_may_run_code(struct app *app, void (*again)(struct app *app))
{
	if (!app->options->capture || app->trusted)
		return true;
	const char *python = rerun_python(app->report, app->options->session->python);
	app_say(app,
		"This builds and runs code from the capture, with %s. Do so only if you trust it.",
		python ? python : "your Python");
	app->awaits_trust = again;
	prompt_open(&app->prompt, "run it? (y/n) ", "", on_trust);
	return false;
}

char *app_expand_path(const char *path)
{
	const char *home = strncmp(path, "~/", 2) == 0 ? getenv("HOME") : NULL;
	return xasprintf("%s%s", home ? home : "", path + (home != NULL));
}

bool app_draw_tensor_heading(struct app *app, struct area *area)
{
	const struct tensor_record *tensor = app->selection.tensor;
	const char *problem = selection_open(&app->selection, app->capture);
	struct pen pen = area_next_pen(area);
	auto_free char *name = selection_in_words(&app->selection);
	auto_free char *shape = numbers_in_words(tensor ? tensor->shape : (struct numbers){ 0 });
	auto_free char *wrong = wrong_in_words(tensor);
	auto_free char *facts = xasprintf("  %s %s  ", tensor ? tensor->dtype : "", shape);
	auto_free char *count = xasprintf("%s%s", *wrong ? wrong : "none", " wrong");
	int room = pen.end - pen.x - draw_width(facts) - draw_width(count);
	pen_field(&pen, STYLE_STRONG,
		  tensor && room < draw_width(name) && room > 10 ? -room : -draw_width(name), name);
	if (tensor)
		pen_put(&pen, STYLE_PLAIN, facts);
	if (tensor && !isnan(tensor->max_abs))
		pen_put(&pen, *wrong ? STYLE_WRONG : STYLE_PLAIN, count);
	if (problem)
		page_draw_note(*area, problem);
	return !problem;
}

static void export_to(struct app *app, const char *path)
{
	auto_free char *whole = app_expand_path(path);
	if (*path && app_check(app, mapped_export(&app->selection.file, whole)))
		app_say(app, "wrote %s", whole);
}

static void export_selection(struct app *app)
{
	const char *problem = selection_open(&app->selection, app->capture);
	// Sides of different shapes cannot be shown, but their file is sound.
	if (!app->selection.file.bytes) {
		app_say(app, "nothing to export: %s", problem);
		return;
	}
	const struct tensor_record *tensor = app->selection.tensor;
	auto_free char *name = xasprintf("%.60s-%lld.safetensors", tensor->place.op,
					 (long long)MAX(tensor->id, 0));
	for (char *at = name; *at; at++)
		if (!isascii(*at) || !(isalnum(*at) || strchr(".-", *at)))
			*at = '_';
	prompt_open(&app->prompt, "export to: ", name, export_to);
}

static void interrupt(struct app *app)
{
	struct rerun *rerun = app->visit.rerun;
	bool visiting = rerun && rerun_is_running(rerun);
	if (app->prompt.accept)
		prompt_close(&app->prompt);
	else if (app->remedy.pid)
		kill(app->remedy.pid, SIGINT);
	else if (visiting && (app->view == VIEW_KERNEL || !app->live.session))
		rerun_interrupt(rerun);
	else if (app->live.session)
		live_act(app, ACTION_INTERRUPT);
	else
		app->quitting = true;
}

static void go_back(struct app *app)
{
	app->view = app->previous_view;
	app->previous_view = VIEW_TIMELINE;
}

static bool is_about_selection(int action)
{
	return action == ACTION_STOP_AT_ELEMENT || action == ACTION_EXPORT ||
	       (action >= ACTION_VIEW + VIEW_TENSOR && action <= ACTION_VIEW + VIEW_SOURCE);
}

void app_act(struct app *app, int action)
{
	if (app->view == VIEW_ANSWER && is_about_selection(action))
		answer_view_select(app);
	const struct view_ops *ops = views[app->view];
	if (action >= ACTION_VIEW)
		app_show(app, (enum view_id)(action - ACTION_VIEW));
	else if (ops->handle && ops->handle(app, app->states[app->view], (enum action)action))
		return;
	else if (action == ACTION_NEXT_VIEW)
		app_show(app, (app->view + 1) % VIEW_HELP);
	else if (action == ACTION_PREVIOUS_VIEW)
		app_show(app, (app->view + VIEW_HELP - 1) % VIEW_HELP);
	else if (action == ACTION_BACK || (action == ACTION_HELP && app->view == VIEW_HELP))
		go_back(app);
	else if (action == ACTION_HELP)
		app_show(app, VIEW_HELP);
	else if (action == ACTION_REDRAW)
		draw_afresh();
	else if (action == ACTION_NEXT_PROCESS)
		next_process(app);
	else if (action == ACTION_EXPORT)
		export_selection(app);
	else if (action >= ACTION_EXTRACT && action <= ACTION_MARKDOWN)
		remedy_act(app, (enum action)action);
	else if (action == ACTION_STOP_AT_ELEMENT)
		visit_begin(app);
	else if (action == ACTION_INTERRUPT)
		interrupt(app);
	else
		live_act(app, (enum action)action);
	app->quitting |= action == ACTION_QUIT;
}
