// The ncurses front end, for a live session or a saved capture.
#pragma once

#include "model/report.h"
#include "process/options.h"
#include "util/text.h"

struct tui_options {
	// The run to make. For a saved capture only its interpreter and debugger count.
	const struct session_options *session;
	const char *capture;	   // a saved one to open; NULL for a live session
	int64_t process;	   // the one to show first, or PROCESS_GRAVEST
	struct lines *breakpoints; // which the user may change
	bool paused;		   // before the first kernel
	bool ascii;
};

struct tui_result {
	const struct report *report; // NULL if the run never began
	char *trouble;		     // of a live run, or NULL
};

// Whether all three standard streams are a terminal that we may take over.
bool tui_is_possible(void);
// Returns once the user has left, with the terminal as it was. The caller frees the result's parts.
struct error *tui_run(const struct tui_options *options, struct tui_result *ret);
