// Draws the lines of the timeline as a table.
#pragma once

#include "draw.h"
#include "outline_lines.h"

struct table {
	const struct report *report;
	int line_width;
	int op_width;
	// The bars run on a log scale between these differences.
	double least;
	double most;
};

void table_measure(struct table *table, const struct report *report, const struct outline *outline);
void table_draw_titles(const struct table *table, struct pen pen);
void table_draw_line(const struct table *table, const struct line *line, struct pen pen);
// One line about a line's tensor, for what the columns leave out.
void table_draw_detail(const struct line *line, struct pen pen);
