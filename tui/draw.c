#include "draw.h"

#include "util/text.h"

#include <curses.h>
#include <langinfo.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

static const struct {
	attr_t attributes;
	short colour; // 0 for the terminal's own
} styles[] = {
	[STYLE_PLAIN] = { A_NORMAL, 0 },
	[STYLE_FAINT] = { A_DIM, 0 },
	[STYLE_STRONG] = { A_BOLD, 0 },
	[STYLE_HEADING] = { A_NORMAL, COLOR_CYAN },
	[STYLE_WRONG] = { A_BOLD, COLOR_RED },
	[STYLE_HEAT] = { A_NORMAL, COLOR_RED },
	[STYLE_SOURCE] = { A_BOLD, COLOR_MAGENTA },
	[STYLE_RIGHT] = { A_BOLD, COLOR_GREEN },
	[STYLE_CHANGED] = { A_BOLD | A_UNDERLINE, COLOR_RED },
};

static const char *const glyphs[][2] = {
	[GLYPH_ACROSS] = { "─", "-" }, [GLYPH_DOWN] = { "│", "|" },   [GLYPH_OPEN] = { "▾", "-" },
	[GLYPH_CLOSED] = { "▸", "+" }, [GLYPH_MORE] = { "…", "$" },   [GLYPH_DOT] = { "·", "." },
	[GLYPH_LOW] = { "▒", "o" },    [GLYPH_MIDDLE] = { "▓", "O" }, [GLYPH_HIGH] = { "█", "#" },
};

static bool only_ascii;
static bool coloured;

void draw_init(bool ascii)
{
	const char *no_colour = getenv("NO_COLOR");
	only_ascii = ascii || strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
	coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		   use_default_colors() == OK;
	for (short colour = COLOR_RED; coloured && colour <= COLOR_CYAN; colour++)
		init_pair(colour, colour, -1);
	// The basic cyan is too pale on white, and the basic blue too dark on black.
	if (coloured && COLORS >= 256)
		init_pair(COLOR_CYAN, 31, -1);
}

struct area draw_screen(void)
{
	return (struct area){ 0, 0, LINES, COLS };
}

void draw_begin(void)
{
	erase();
}

void draw_end(const struct pen *cursor)
{
	curs_set(cursor != NULL);
	if (cursor)
		move(cursor->y, MIN(cursor->x, COLS - 1));
	refresh();
}

void draw_afresh(void)
{
	clearok(curscr, true);
}

const char *glyph(enum glyph which)
{
	return glyphs[which][only_ascii];
}

struct area area_take_top(struct area *area, int height)
{
	struct area part = *area;
	part.height = MAX(MIN(height, area->height), 0);
	area->top += part.height;
	area->height -= part.height;
	return part;
}

struct area area_take_bottom(struct area *area, int height)
{
	struct area part = *area;
	*area = area_take_top(&part, part.height - height);
	return part;
}

struct area area_take_left(struct area *area, int width)
{
	struct area part = *area;
	part.width = MAX(MIN(width, area->width), 0);
	area->left += part.width;
	area->width -= part.width;
	return part;
}

struct pen area_pen(struct area area, int line)
{
	bool inside = line >= 0 && line < area.height;
	return (struct pen){ area.top + line, area.left, area.left + (inside ? area.width : 0),
			     false };
}

struct pen area_next_pen(struct area *area)
{
	return area_pen(area_take_top(area, 1), 0);
}

// One character of some text, as it is shown.
struct shown {
	wchar_t characters[2];
	int count;
	int width;
	size_t bytes;
};

static struct shown show(const char *text)
{
	uint32_t code;
	size_t bytes = text_decode((const unsigned char *)text, &code);
	if (!bytes)
		return (struct shown){ { '?' }, 1, 1, 1 };
	if (code == '\t')
		return (struct shown){ { ' ', ' ' }, 2, 2, 1 };
	if (code < ' ' || code == 0x7f)
		return (struct shown){ { '^', (wchar_t)(code ^ 0x40) }, 2, 2, 1 };
	int width = code < 0x80 ? 1 : wcwidth((wchar_t)code);
	if (width < 0 || (code >= 0x80 && only_ascii) || text_is_control(code))
		return (struct shown){ { '?' }, 1, 1, bytes };
	return (struct shown){ { (wchar_t)code }, 1, width, bytes };
}

void pen_put(struct pen *pen, enum style style, const char *text)
{
	attr_t attributes = styles[style].attributes;
	if (pen->selected)
		attributes = (attributes & ~A_DIM) | A_REVERSE;
	attr_set(attributes, coloured && !pen->selected ? styles[style].colour : 0, NULL);
	while (*text && pen->x < pen->end) {
		struct shown shown = show(text);
		if (pen->x + shown.width > pen->end)
			break;
		mvaddnwstr(pen->y, pen->x, shown.characters, shown.count);
		pen->x += shown.width;
		text += shown.bytes;
	}
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *text = xvasprintf(format, arguments);
	va_end(arguments);
	pen_put(pen, style, text);
}

void pen_repeat(struct pen *pen, enum style style, const char *text, int count)
{
	while (count-- > 0)
		pen_put(pen, style, text);
}

void pen_field(struct pen *pen, enum style style, int width, const char *text)
{
	struct pen field = *pen;
	field.end = MIN(pen->end, pen->x + abs(width));
	int spare = field.end - field.x - draw_width(text);
	if (spare < 0 && field.end > field.x) {
		field.end--;
		pen_put(&field, style, text);
		field.end++;
		pen_put(&field, STYLE_FAINT, glyph(GLYPH_MORE));
	} else {
		pen_repeat(&field, STYLE_PLAIN, " ", width > 0 ? spare : 0);
		pen_put(&field, style, text);
	}
	pen_repeat(&field, STYLE_PLAIN, " ", field.end - field.x);
	pen->x = field.x;
}

void pen_finish(struct pen *pen, enum style style, const char *text)
{
	pen_field(pen, style, pen->x - pen->end, text);
}

void pen_bar(struct pen *pen, enum style style, int width, double share)
{
	static const char *const eighths[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	int length = (int)ceil(fmin(fmax(share, 0), 1) * width * 8);
	// In reverse video a bar would read as the gap beside it.
	struct pen bar = *pen;
	bar.selected = false;
	bar.end = MIN(pen->end, pen->x + width);
	pen_repeat(&bar, style, glyph(GLYPH_HIGH), (length + (only_ascii ? 7 : 0)) / 8);
	pen_put(&bar, style, only_ascii ? "" : eighths[length % 8]);
	pen->x = bar.end;
}

void pen_level(struct pen *pen, enum style style, int width, double share)
{
	static const char *const levels[][2] = { { "▁", "_" }, { "▂", "_" }, { "▃", "-" },
						 { "▄", "-" }, { "▅", "=" }, { "▆", "=" },
						 { "▇", "#" }, { "▇", "#" } };
	pen_repeat(pen, style, levels[(int)(fmin(fmax(share, 0), 1) * 7)][only_ascii], width);
}

void pen_rule(struct pen *pen, const char *title, const char *note)
{
	pen_repeat(pen, STYLE_FAINT, glyph(GLYPH_ACROSS), 2);
	if (*title)
		pen_printf(pen, STYLE_HEADING, " %s ", title);
	int room = pen->end - pen->x - draw_width(note) - 4;
	if (*note && room > 0) {
		pen_repeat(pen, STYLE_FAINT, glyph(GLYPH_ACROSS), room);
		pen_printf(pen, STYLE_PLAIN, " %s ", note);
	}
	pen_repeat(pen, STYLE_FAINT, glyph(GLYPH_ACROSS), pen->end - pen->x);
}

int draw_width(const char *text)
{
	int width = 0;
	while (*text) {
		struct shown shown = show(text);
		width += shown.width;
		text += shown.bytes;
	}
	return width;
}

size_t draw_wrap(const char *text, int width)
{
	size_t length = 0;
	size_t space = 0;
	size_t punctuation = 0;
	size_t dot = 0;
	for (int used = 0; text[length];) {
		struct shown shown = show(text + length);
		// A break in the first half would waste too much.
		if (text[length] == ' ' && used >= width / 2)
			space = length;
		if (length && strchr("(<,_", text[length - 1]) && used >= width / 2)
			punctuation = length;
		if (length && text[length - 1] == '.' && used >= width / 2)
			dot = length;
		used += shown.width;
		if (used > width && length)
			return space ? space : punctuation ? punctuation : dot ? dot : length;
		length += shown.bytes;
	}
	return length;
}
