// What the views share, and what each view must provide. Views get actions, not keys.
#pragma once

#include "draw.h"
#include "keys.h"
#include "live.h"
#include "prompt.h"
#include "report/outline.h"
#include "selection.h"
#include "tui.h"
#include "util/link.h"

struct app;

// `state` is the view's own: `size` bytes, zeroed at the start. All but `draw` may be NULL.
struct view_ops {
	const char *title;
	size_t size;
	void (*deinit)(void *state);
	void (*draw)(struct app *app, void *state, struct area area);
	// False leaves the action to the app.
	bool (*handle)(struct app *app, void *state, enum action action);
	// Takes a line from a prompt that the view opened.
	void (*accept)(struct app *app, void *state, const char *text);
	// Does a slice of some long work, while the view is shown. False if there was none.
	bool (*work)(struct app *app, void *state);
	// The app has a new report and outline.
	void (*reload)(struct app *app, void *state);
};

extern const struct view_ops *const views[N_VIEWS];
extern const struct view_ops answer_view_ops, timeline_ops, tensor_view_ops, map_view_ops,
	source_view_ops, verdict_view_ops, output_view_ops, kernel_view_ops, help_view_ops,
	remedy_view_ops;

// The stop inside a kernel that the user last asked for.
struct visit {
	struct rerun *rerun; // NULL before the first
	char *subject;	     // "[1] of amin (line 8)"
	const struct dtype *dtype;
	double compiled; // as the capture has them
	double eager;
	int64_t serial;
};

// A run of `diverge extract` or `diverge workaround`.
struct remedy {
	pid_t pid; // 0 unless it is running
	struct link link;
	char *title;
	struct scrollback output;
};

struct app {
	const struct tui_options *options;
	const char *folder;	     // of the whole run
	char *capture;		     // of the process that is shown
	const struct report *report; // NULL until the run has begun
	struct outline outline;
	struct selection selection;
	struct live live;
	struct visit visit;
	struct remedy remedy;
	void (*awaits_trust)(struct app *app);
	bool trusted; // the user lets a saved capture's code run

	enum view_id view;
	enum view_id previous_view;
	void *states[N_VIEWS];
	struct prompt prompt;
	char *message; // shown until the next key
	bool quitting;
};

void app_init(struct app *app, const struct tui_options *options);
void app_deinit(struct app *app);
// Takes over `report`, which may be NULL.
void app_set_report(struct app *app, const struct report *report);
// `process` may be PROCESS_GRAVEST.
void app_show_process(struct app *app, int64_t process);
// 0 until the run has begun.
size_t app_count_findings(const struct app *app);
void app_show(struct app *app, enum view_id view);
void app_say(struct app *app, const char *format, ...) PRINTF_LIKE(2, 3);
// Shows the error, if there is one, and consumes it. True if there was none.
bool app_check(struct app *app, struct error *error);
// Opens a prompt whose line goes to the current view.
void app_ask(struct app *app, const char *label, const char *text);
void app_act(struct app *app, int action);
// Whether code from the capture may run. If not yet, this asks, and on a yes calls `again`.
bool app_may_run_code(struct app *app, void (*again)(struct app *app));
// Expands a leading ~/. The caller frees it.
char *app_expand_path(const char *path);
// Opens the selected tensor. If it cannot be, this says why in `area` and returns false.
bool app_draw_tensor_heading(struct app *app, struct area *area);

// Starts a visit to the selected element.
void visit_begin(struct app *app);
void visit_deinit(struct visit *visit);
// Ignores other actions than extracting, trying workarounds and writing Markdown.
void remedy_act(struct app *app, enum action action);
void remedy_dispatch(struct remedy *remedy);
// Interrupts it, if it is running, and waits for it to tidy up.
void remedy_deinit(struct remedy *remedy);
// The title, the current view, and the last lines.
void frame_draw(struct app *app);
