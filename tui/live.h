// Runs the script for the TUI: starts, steers and restarts its session.
#pragma once

#include "keys.h"
#include "scrollback.h"
#include "session/session.h"

struct app;

struct live {
	struct session *session; // NULL once it has ended, and for a saved capture
	struct session_options options;
	struct scrollback output;
	char *trouble;
	int64_t process;  // that the user chose or that paused last; or PROCESS_GRAVEST
	bool pause_shown; // the view has gone to the process that is paused
	int64_t revision; // of the app's report
	int64_t reload_ms;
	int64_t started_ms;
};

void live_deinit(struct live *live);
struct error *live_start(struct app *app);
void live_dispatch(struct app *app);
void live_show_process(struct app *app, int64_t process);
// Ignores actions that are not about the run.
void live_act(struct app *app, enum action action);
// What the session is doing. The caller frees it.
char *live_in_words(const struct live *live);
// For a saved capture: fills the scrollback with the output that it kept.
void live_load_output(struct app *app);
