// The client's breakpoints, and whether one is on the stop that a walk has reached.
#pragma once

#include "dap/walk.h"
#include "util/json.h"

struct breakpoint {
	int64_t id;
	char *name;   // NULL for one on a line
	int64_t line; // from 1
	bool reached; // in this run
};

struct breakpoint_list {
	struct breakpoint *items;
	size_t count;
};

struct file_breakpoints {
	char *path; // resolved
	struct breakpoint_list lines;
};

struct breakpoints {
	LIST(struct file_breakpoints) files;
	struct breakpoint_list names;
	unsigned filter; // a bit for each verdict that stops
	int64_t last_id;
};

void breakpoints_init(struct breakpoints *breakpoints);
void breakpoints_deinit(struct breakpoints *breakpoints);
// The exception filters to offer.
json_t *breakpoints_filters(void);

// Each takes its request's arguments, and gives the response's body.
struct error *breakpoints_set_lines(struct breakpoints *breakpoints, const json_t *arguments,
				    int line_offset, json_t **ret);
struct error *breakpoints_set_names(struct breakpoints *breakpoints, const json_t *arguments,
				    json_t **ret);
struct error *breakpoints_set_filter(struct breakpoints *breakpoints, const json_t *arguments);

// The ids of those on the current stop, as a new "hitBreakpointIds". `*line_ret` is the generated
// line of one, or 0.
json_t *breakpoints_reached(struct breakpoints *breakpoints, const struct walk *walk,
			    size_t *line_ret);
// Those in a launch's generated source. They are borrowed until the client next sets some.
struct breakpoint_list breakpoints_in_launch(const struct breakpoints *breakpoints,
					     const struct walk *walk, int64_t launch);
void breakpoints_begin_run(struct breakpoints *breakpoints);
// A new list of where those are that this run has not reached: a name, or "line 7".
struct lines breakpoints_unreached(const struct breakpoints *breakpoints);
