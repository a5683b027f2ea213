// Puts text on the screen. All text passes through here, and no control character gets out: each is
// shown as ^X or '?'.
//
// Colours are foregrounds that read on light and dark terminals. They only repeat what a mark or a
// word already says.
#pragma once

#include "util/alloc.h"

#include <stdbool.h>

enum style {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_HEADING,
	STYLE_WRONG,
	STYLE_HEAT,
	STYLE_SOURCE,
	STYLE_RIGHT,
	STYLE_CHANGED,
};

enum glyph {
	GLYPH_ACROSS,
	GLYPH_DOWN,
	GLYPH_OPEN,
	GLYPH_CLOSED,
	GLYPH_MORE,
	GLYPH_DOT,
	GLYPH_LOW,
	GLYPH_MIDDLE,
	GLYPH_HIGH,
};

struct area {
	int top;
	int left;
	int height;
	int width;
};

// Writes along one line, and drops whatever would pass its end.
struct pen {
	int y;
	int x;
	int end;
	bool selected; // everything is in reverse video
};

// Once curses has started.
void draw_init(bool ascii);
struct area draw_screen(void);
// Starts a blank frame.
void draw_begin(void);
// Shows the frame, with the cursor at `cursor` or hidden.
void draw_end(const struct pen *cursor);
// The next frame repaints every cell.
void draw_afresh(void);
const char *glyph(enum glyph which);

// Each of these takes a part off `area` and returns it.
struct area area_take_top(struct area *area, int height);
struct area area_take_bottom(struct area *area, int height);
struct area area_take_left(struct area *area, int width);
// A line outside the area gives a pen that writes nothing.
struct pen area_pen(struct area area, int line);
struct pen area_next_pen(struct area *area);

void pen_put(struct pen *pen, enum style style, const char *text);
void pen_printf(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
// Text that does not fit ends in GLYPH_MORE. A negative width aligns left, as in printf.
void pen_field(struct pen *pen, enum style style, int width, const char *text);
void pen_repeat(struct pen *pen, enum style style, const char *text, int count);
// Writes `text`, shortened if it must be, and pads to the end.
void pen_finish(struct pen *pen, enum style style, const char *text);
// `share` runs from 0 to 1.
void pen_bar(struct pen *pen, enum style style, int width, double share);
// A bar of that height in each of `width` cells.
void pen_level(struct pen *pen, enum style style, int width, double share);
// A line to the end, with a title near its start and a note near its end. Either may be empty.
void pen_rule(struct pen *pen, const char *title, const char *note);

int draw_width(const char *text);
// The bytes of `text` that fit in `width`, ending at a space or at punctuation if they can. At
// least one character.
size_t draw_wrap(const char *text, int width);
