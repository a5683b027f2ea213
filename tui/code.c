#include "code.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
	OP_WIDTH = 11,
	WIDE = 76, // from here on, generated lines are labelled with their ops
};

// '>' for the line or the value, '|' for the rest of the op, and otherwise a space.
static char code_mark(const struct code *code, size_t line)
{
	if (line == code->line)
		return '>';
	const struct listing_line *about = code->listing ? &code->listing->about[line - 1] : NULL;
	if (!about || code->op < 0 || about->op != code->op)
		return ' ';
	return code->line || (code->value && strcmp(code->value, about->value) != 0) ? '|' : '>';
}

struct layout {
	int number;
	int op;
	int text;
};

static struct layout layout_of(const struct code *code, int width)
{
	struct layout layout = { snprintf(NULL, 0, "%zu", code->lines->count) + 1, 0, 0 };
	layout.op = code->listing && !code->listing->call_line && width >= WIDE ? OP_WIDTH : 0;
	layout.text = MAX(width - layout.number - layout.op - 1, 8);
	return layout;
}

// Generated code is nested deeply, so each level of indentation takes less room than in the file.
static void wrap_line(const struct code *code, size_t line, struct page *page)
{
	const char *text = code->lines->items[line - 1];
	int indent = 0;
	for (; *text == ' ' || *text == '\t'; text++)
		indent += *text == '\t' ? 4 : 1;
	indent = MIN(indent / (code->listing ? 4 : 2), page->width / 3);
	size_t length = draw_wrap(text, page->width - indent);
	auto_free char *first = xasprintf("%*s%.*s", indent, "", (int)length, text);
	auto_free char *hanging = xasprintf("%*s", indent + 2, "");
	page_add(page, STYLE_PLAIN, "", STYLE_PLAIN, first);
	if (text[length])
		page_add(page, STYLE_PLAIN, hanging, STYLE_PLAIN,
			 text + length + (text[length] == ' '));
}

static void draw_line(const struct code *code, size_t line, struct layout layout, struct area *area)
{
	auto_page struct page page = { .width = layout.text };
	wrap_line(code, line, &page);
	char mark = code_mark(code, line);
	enum style style = mark == '>' ? STYLE_SOURCE : mark == '|' ? STYLE_STRONG : STYLE_PLAIN;
	for (size_t i = 0; i < page.count && area->height; i++) {
		struct pen pen = area_next_pen(area);
		pen_printf(&pen, style, "%c", i ? ' ' : mark);
		pen_printf(&pen, STYLE_FAINT, "%*.0zu ", layout.number - 1, i ? 0 : line);
		if (layout.op) {
			const struct op_origin *op = op_origin_at(
				code->listing->origins.ops, code->listing->about[line - 1].op);
			pen_field(&pen, STYLE_HEADING, 1 - layout.op, i || !op ? "" : op->op);
			pen_put(&pen, STYLE_PLAIN, " ");
		}
		pen_put(&pen, style, page.lines[i].label);
		pen_put(&pen, style, page.lines[i].text);
	}
}

// The first line, from 0, such that those up to `line` fill no more than `height`.
static int64_t start_for(const struct code *code, size_t line, int width, int height)
{
	auto_page struct page page = { .width = layout_of(code, width).text };
	size_t first = MIN(line, code->lines->count);
	for (size_t last = first; first > 0; first--) {
		wrap_line(code, first, &page);
		if ((int)page.count > height && first < last)
			break;
	}
	return (int64_t)first;
}

void code_draw(const struct code *code, struct scroll *scroll, struct area area)
{
	int64_t lowest = start_for(code, code->lines->count, area.width, area.height);
	scroll->top = MIN(scroll->top, lowest);
	scroll->height = area.height / 2 + 1;
	scroll->count = lowest + scroll->height;
	struct layout layout = layout_of(code, area.width);
	for (size_t line = (size_t)scroll->top + 1; line <= code->lines->count && area.height;
	     line++)
		draw_line(code, line, layout, &area);
}

void code_show(const struct code *code, struct scroll *scroll, size_t line, struct area area)
{
	scroll->top = start_for(code, line, area.width, area.height / 2 + 1);
}

size_t code_next_marked(const struct code *code, size_t after, bool forward)
{
	size_t count = code->lines->count;
	for (size_t n = 1; n <= count; n++) {
		size_t line = (MAX(after, 1) - 1 + (forward ? n : count - n)) % count + 1;
		if (code_mark(code, line) == '>' && (line == 1 || code_mark(code, line - 1) != '>'))
			return line;
	}
	return 0;
}
