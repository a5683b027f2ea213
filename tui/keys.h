// The one table that binds keys to actions, and from which the help and the hints are made.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum view_id {
	VIEW_ANSWER, // each is shown by the key with its number
	VIEW_TIMELINE,
	VIEW_TENSOR,
	VIEW_MAP,
	VIEW_SOURCE,
	VIEW_VERDICT,
	VIEW_OUTPUT,
	VIEW_KERNEL,
	VIEW_HELP, // from here on they have no tab
	VIEW_REMEDY,
	N_VIEWS,
};

// Where a binding holds: in one view, or one of these.
enum {
	SCOPE_LIVE = N_VIEWS,
	SCOPE_EVERYWHERE,
	N_SCOPES,
};

enum action {
	ACTION_NONE,
	ACTION_UP,
	ACTION_DOWN,
	ACTION_LEFT,
	ACTION_RIGHT,
	ACTION_PAGE_UP,
	ACTION_PAGE_DOWN,
	ACTION_FIRST,
	ACTION_LAST,
	ACTION_ENTER,
	ACTION_BACK,
	ACTION_NEXT,
	ACTION_PREVIOUS,
	ACTION_TOGGLE,
	ACTION_SEARCH,
	ACTION_FILTER,
	ACTION_WORST,
	ACTION_PROMPT,
	ACTION_ROW_AXIS,
	ACTION_COLUMN_AXIS,
	ACTION_SLICE_AXIS,
	ACTION_SLICE_NEXT,
	ACTION_SLICE_PREVIOUS,
	ACTION_ZOOM,
	ACTION_STEP_LINE,
	ACTION_FINISH_KERNEL,
	ACTION_STOP_AT_ELEMENT,
	ACTION_EXPORT,
	ACTION_EXTRACT,
	ACTION_WORKAROUND,
	ACTION_MARKDOWN,
	ACTION_PAUSE,
	ACTION_STEP_KERNEL,
	ACTION_CONTINUE,
	ACTION_RUN_TO_DIVERGENCE,
	ACTION_BREAK,
	ACTION_INTERRUPT,
	ACTION_RESTART,
	ACTION_NEXT_VIEW,
	ACTION_PREVIOUS_VIEW,
	ACTION_NEXT_PROCESS,
	ACTION_REDRAW,
	ACTION_HELP,
	ACTION_QUIT,
	ACTION_VIEW, // plus an enum view_id
};

#define KEYS_CONTROL(letter) ((letter)&0x1f)
enum {
	KEYS_ESCAPE = 0x1b,
	KEYS_PER_BINDING = 3,
};

struct binding {
	int scope;
	int keys[KEYS_PER_BINDING];
	int action;
	const char *help;
	const char *hint; // for the last line of the screen; or NULL
};

extern const struct binding bindings[];
extern const size_t n_bindings;

// A view's own keys come before the others.
int keys_action(enum view_id view, int key);
// "j Down", or only the first. The caller frees it.
char *keys_in_words(const struct binding *binding, bool all);
