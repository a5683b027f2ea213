// The client's breakpoints, and whether one is on the stop that a walk has reached.
#pragma once

#include "dap/walk.h"

struct breakpoints {
	json_t *lines;	 // by resolved path: lists of objects with an "id" and a "line", from 1
	json_t *names;	 // a list of objects with an "id" and a "name"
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

// The ids of those on the current stop, in a new list. `*line_ret` is the generated line of one, or
// 0.
json_t *breakpoints_reached(struct breakpoints *breakpoints, const struct walk *walk,
			    size_t *line_ret);
// Those in a launch's generated source; or NULL.
const json_t *breakpoints_in_launch(const struct breakpoints *breakpoints, const struct walk *walk,
				    int64_t launch);
void breakpoints_begin_run(struct breakpoints *breakpoints);
// Those that this run has not reached, in a new list.
json_t *breakpoints_unreached(const struct breakpoints *breakpoints);
