// Fits paragraphs into so many lines.
#pragma once

#include "report/paragraphs.h"

// A front end's room, and the way that it wraps a paragraph.
struct room {
	int lines;
	int width;
	int (*height)(const struct paragraph *paragraph, int width);
};

// Shortens what is long, and drops details, until they fit. Returns the lines that they take, which
// are too many only if there are more paragraphs that must stay.
int fitting_fit(struct paragraphs *list, struct room room);
