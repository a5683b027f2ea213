// The lines of the timeline: calls, kernels, ops and values, as far as they are open.
#pragma once

#include "report/outline.h"

enum line_kind {
	LINE_CALL,
	LINE_KERNEL,
	LINE_OP,
	LINE_VALUE,
};

struct line {
	enum line_kind kind;
	const struct outline_call *call;
	const struct row *row; // for a heading, the first under it; NULL if there is none
	const struct tensor_record *tensor; // may be NULL
	bool open;
	size_t parent; // the line of its heading or op
};

struct line_key {
	char text[96];
};

// A zeroed one is empty. Lines borrow from an outline, but what is open outlasts it.
struct outline_lines {
	struct line *items;
	size_t count;
	bool only_diverging;
	// The keys of lines that are not as they began: headings begin open, and ops closed.
	struct map closed_headings;
	struct map open_ops;
};

void outline_lines_deinit(struct outline_lines *lines);
void outline_lines_build(struct outline_lines *lines, const struct outline *outline);
// Takes effect at the next build.
void outline_lines_toggle(struct outline_lines *lines, const struct line *line);
// Opens every heading, at the next build.
void outline_lines_unfold(struct outline_lines *lines);

// Names a line across builds and reports.
struct line_key line_key(const struct line *line);
// -1 if it is not shown.
int64_t outline_lines_find(const struct outline_lines *lines, const char *key);
