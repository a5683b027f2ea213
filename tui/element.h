// Draws what there is to say about one element: its values, its bits, and how far apart they are.
#pragma once

#include "draw.h"
#include "tensor/sides.h"

enum {
	ELEMENT_HEIGHT = 4,
};

void element_draw(const struct sides *sides, int64_t index, struct area area);
// The character that marks a match, and its style.
char element_mark(enum match match);
enum style element_style(enum match match);
long double element_value(const struct tensor *tensor, int64_t index);
