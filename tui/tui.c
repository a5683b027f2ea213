// The one loop, which serves the terminal, the session and a rerun.
#include "app.h"

#include "capture/children.h"
#include "rerun/rerun.h"
#include "terminal.h"
#include "util/clock.h"

#include <sys/param.h>

enum {
	FRAME_MS = 50, // between frames that no key asked for
	IDLE_MS = 250, // a signal just before poll() waits no longer than this
	FD_REMEDY = 1,
	FD_RERUN,
	N_FDS = FD_RERUN + RERUN_FDS,
};

bool tui_is_possible(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) &&
	       tcgetpgrp(STDIN_FILENO) == getpgrp() && terminal_is_usable();
}

// False if the terminal has gone.
static bool wait_for_events(const struct app *app, int timeout)
{
	struct pollfd fds[N_FDS];
	for (int i = 0; i < N_FDS; i++)
		fds[i] = (struct pollfd){ .fd = i ? -1 : STDIN_FILENO, .events = POLLIN };
	if (app->remedy.pid)
		fds[FD_REMEDY] = link_pollfd(&app->remedy.link);
	int rerun_ms = app->visit.rerun ? rerun_pollfds(app->visit.rerun, fds + FD_RERUN) : -1;
	session_poll(app->live.session, fds, N_FDS,
		     rerun_ms < 0 ? timeout : MIN(timeout, rerun_ms));
	return !(fds[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

static void take_key(struct app *app, int key)
{
	if (key != TERMINAL_RESIZED)
		free(take(app->message));
	if (app->prompt.accept && key != KEYS_CONTROL('C'))
		prompt_take_key(&app->prompt, app, key);
	else
		app_act(app, keys_action(app->view, key));
}

// A frame follows each key, since what the next one does may depend on the layout.
static void take_input(struct app *app, bool connected)
{
	enum terminal_signal signal = terminal_take_signal();
	if (signal == TERMINAL_TERMINATE || (!connected && !app->quitting))
		app_act(app, ACTION_QUIT);
	for (int key = signal == TERMINAL_INTERRUPT ? KEYS_CONTROL('C') : terminal_read_key();
	     key >= 0; key = terminal_read_key()) {
		take_key(app, key);
		frame_draw(app);
	}
}

static void loop(struct app *app)
{
	int64_t drawn_ms = 0;
	bool stale = true;
	bool working = true;
	while (!app->quitting || app->live.session) {
		int timeout = stale ? FRAME_MS : IDLE_MS;
		take_input(app, wait_for_events(app, working ? 0 : timeout));
		if (app->live.session) {
			live_dispatch(app);
			stale = true;
		}
		if (app->visit.rerun && rerun_is_running(app->visit.rerun)) {
			rerun_dispatch(app->visit.rerun);
			stale = true;
		}
		stale |= app->remedy.pid != 0;
		remedy_dispatch(&app->remedy);
		const struct view_ops *ops = views[app->view];
		working = ops->work && ops->work(app, app->states[app->view]);
		stale |= working;
		if (stale && clock_ms() - drawn_ms >= FRAME_MS) {
			frame_draw(app);
			drawn_ms = clock_ms();
			stale = false;
		}
	}
}

static struct error *begin(struct app *app)
{
	const struct tui_options *options = app->options;
	struct report *report = NULL;
	TRY(options->capture ? children_load_report(options->capture, options->process, &report)
			     : live_start(app));
	app_set_report(app, report);
	if (report)
		live_load_output(app);
	TRY(terminal_init());
	draw_init(options->ascii);
	return NULL;
}

struct error *tui_run(const struct tui_options *options, struct tui_result *ret)
{
	struct app app;
	app_init(&app, options);
	struct error *err = begin(&app);
	if (!err) {
		loop(&app);
		if (!options->capture)
			app_show_process(&app, PROCESS_GRAVEST);
		*ret = (struct tui_result){ report_hold(app.report), take(app.live.trouble) };
	}
	terminal_deinit();
	app_deinit(&app);
	return err;
}
