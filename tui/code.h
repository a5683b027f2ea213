// Draws numbered source lines, wrapped, with some of them marked.
#pragma once

#include "page.h"
#include "report/listing.h"

struct code {
	const struct lines *lines;
	const struct listing *listing; // for generated code; otherwise NULL
	// What to mark: one line, from 1; the lines of an op; and of those, the lines of one value.
	size_t line;
	int64_t op;
	const char *value;
};

// The scroll counts lines of source, not of the screen.
void code_draw(const struct code *code, struct scroll *scroll, struct area area);
// Scrolls so that a line, from 1, is shown with some lines before it.
void code_show(const struct code *code, struct scroll *scroll, size_t line, struct area area);
// The start of the next or previous run of marked lines; 0 if there is none.
size_t code_next_marked(const struct code *code, size_t after, bool forward);
