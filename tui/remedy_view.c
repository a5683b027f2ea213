// Takes a finding further: runs this program's own extract or workaround, and shows what it prints.
#include "panes.h"

#include "page.h"
#include "report/answer.h"
#include "report/markdown.h"
#include "util/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

static void reap(struct remedy *remedy)
{
	TEMP_FAILURE_RETRY(waitpid(remedy->pid, NULL, 0));
	link_deinit(&remedy->link);
	remedy->pid = 0;
}

void remedy_deinit(struct remedy *remedy)
{
	if (remedy->pid) {
		kill(remedy->pid, SIGTERM);
		reap(remedy);
	}
	free(remedy->title);
	scrollback_deinit(&remedy->output);
	*remedy = (struct remedy){ 0 };
}

void remedy_dispatch(struct remedy *remedy)
{
	if (!remedy->pid)
		return;
	auto_buffer struct buffer printed = { 0 };
	link_exchange(&remedy->link, &printed);
	scrollback_feed(&remedy->output, printed.data, printed.length);
	if (!link_is_open(&remedy->link))
		reap(remedy);
}

// That of the selected op, or else the one that the answer leads with.
static size_t finding_number(const struct app *app)
{
	const struct row *row = outline_find_row(&app->outline, app->selection.place);
	bool is_chosen =
		row && row->finding && !(app->view == VIEW_ANSWER && timeline_follows_run(app));
	return (size_t)((is_chosen ? row->finding : answer_lead(app->report)) -
			app->report->findings.items) +
	       1;
}

static struct error *start(struct app *app, const char *command, const char *folder)
{
	auto_free char *number = xasprintf("%zu", finding_number(app));
	auto_free char *process =
		app->report->processes.count
			? xasprintf("%lld", (long long)report_process(app->report))
			: NULL;
	const char *options[][2] = { { "--finding", number },
				     { "--process", process },
				     { "--python", app->options->session->python },
				     { "--debugger", app->options->session->debugger },
				     { "--", app->folder } };
	const char *argv[2 * ARRAY_SIZE(options) + 4] = { "/proc/self/exe", command };
	size_t count = 2;
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		for (size_t word = 0; options[i][1] && word < 2; word++)
			argv[count++] = options[i][word];
	argv[count] = folder;

	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno("cannot start diverge %s", command);
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	struct process_spec spec = {
		.argv = (char *const *)argv, .streams = theirs, .keep_fd = -1, .own_session = true
	};
	remedy_deinit(&app->remedy);
	TRY(process_spawn(&spec, &app->remedy.pid));
	link_init(&app->remedy.link, take_fd(&ours));
	app->remedy.title = xasprintf("diverge %s, for finding %s", command, number);
	app_show(app, VIEW_REMEDY);
	return NULL;
}

static void extract_to(struct app *app, const char *path)
{
	auto_free char *whole = app_expand_path(path);
	if (*path)
		app_check(app, start(app, "extract", whole));
}

static void extract(struct app *app)
{
	if (app_may_run_code(app, extract))
		prompt_open(&app->prompt, "extract to folder: ", "repro", extract_to);
}

static void try_workarounds(struct app *app)
{
	if (app_may_run_code(app, try_workarounds))
		app_check(app, start(app, "workaround", NULL));
}

static void write_markdown(struct app *app, const char *path)
{
	if (!*path)
		return;
	auto_free char *whole = app_expand_path(path);
	FILE *file = fopen(whole, "wxe");
	if (file)
		markdown_print(file, app->capture, app->report);
	if (app_check(app,
		      !file || fclose(file) != 0 ? error_errno("cannot write %s", whole) : NULL))
		app_say(app, "wrote %s", whole);
}

void remedy_act(struct app *app, enum action action)
{
	if (action == ACTION_MARKDOWN && app->report)
		prompt_open(&app->prompt, "write Markdown to: ", "report.md", write_markdown);
	else if (app->remedy.pid)
		app_show(app, VIEW_REMEDY);
	else if (!app_count_findings(app))
		app_say(app, "there is no finding");
	else if (app->live.session)
		app_say(app, "let the script end first, or interrupt it");
	else
		(action == ACTION_EXTRACT ? extract : try_workarounds)(app);
}

static void remedy_view_draw(struct app *app, void *state, struct area area)
{
	const struct remedy *remedy = &app->remedy;
	struct pen first = area_next_pen(&area);
	pen_rule(&first, remedy->title ? remedy->title : "",
		 remedy->pid ? "running; ^C stops it" : "ended; Esc to go back");
	auto_page struct page page = { .width = area.width };
	for (size_t line = 0; line < scrollback_count(&remedy->output); line++)
		page_add(&page, STYLE_PLAIN, " ", STYLE_PLAIN,
			 scrollback_line(&remedy->output, line));
	struct scroll *scroll = state;
	if (scroll->count != (int64_t)page.count)
		scroll->top = INT64_MAX;
	page_draw(&page, area, scroll);
}

static bool remedy_view_handle(struct app *app, void *state, enum action action)
{
	(void)app;
	return scroll_handle(state, action);
}

const struct view_ops remedy_view_ops = {
	.title = "remedy",
	.size = sizeof(struct scroll),
	.draw = remedy_view_draw,
	.handle = remedy_view_handle,
};
