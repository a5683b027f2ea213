#include "page.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

void page_deinit(struct page *page)
{
	for (size_t i = 0; i < page->count; i++) {
		free(page->lines[i].label);
		free(page->lines[i].text);
	}
	free(page->lines);
}

void page_add(struct page *page, enum style label_style, const char *label, enum style style,
	      const char *text)
{
	int indent = draw_width(label);
	const char *rest = text;
	do {
		size_t length = draw_wrap(rest, MAX(page->width - indent, 8));
		*append(page->lines, page->count) = (struct page_line){
			.label = rest == text ? xstrdup(label) : xasprintf("%*s", indent, ""),
			.label_style = label_style,
			.text = xasprintf("%.*s", (int)length, rest),
			.style = style,
			.is_item = strcmp(label, PARAGRAPH_ITEM) == 0,
		};
		rest += length + (rest[length] == ' ');
	} while (*rest);
}

static enum style verdict_style(const char *verdict)
{
	static const struct {
		const char *verdict;
		enum style style;
	} styles[] = {
		{ "crash", STYLE_WRONG },     { "miscompile", STYLE_WRONG },
		{ "rng", STYLE_SOURCE },      { "precision", STYLE_SOURCE },
		{ "rounding", STYLE_SOURCE }, { "NaN", STYLE_WRONG },
		{ "infinity", STYLE_WRONG },  { "none", STYLE_RIGHT },
	};
	for (size_t i = 0; i < ARRAY_SIZE(styles); i++)
		if (strncmp(verdict, styles[i].verdict, strlen(styles[i].verdict)) == 0)
			return styles[i].style;
	return isalpha((unsigned char)*verdict) ? STYLE_STRONG : STYLE_PLAIN;
}

void page_add_paragraphs(struct page *page, struct paragraphs paragraphs)
{
	foreach (item, paragraphs)
		page_add(page, verdict_style(item->label), item->label, STYLE_PLAIN, item->text);
	paragraphs_deinit(&paragraphs);
}

void page_draw(const struct page *page, struct area area, struct scroll *scroll)
{
	if (scroll)
		scroll_show(scroll, -1, (int64_t)page->count, area.height);
	for (size_t i = scroll ? (size_t)scroll->top : 0; i < page->count && area.height; i++) {
		struct pen pen = area_next_pen(&area);
		pen_put(&pen, page->lines[i].label_style, page->lines[i].label);
		pen_put(&pen, page->lines[i].style, page->lines[i].text);
	}
}

void page_draw_note(struct area area, const char *text)
{
	auto_page struct page page = { .width = area.width - 2 };
	area_take_top(&area, 1);
	page_add(&page, STYLE_PLAIN, "  ", STYLE_PLAIN, text);
	page_draw(&page, area, NULL);
}

bool scroll_move(int64_t *at, enum action action, int64_t count, int page)
{
	const struct {
		enum action action;
		int64_t to;
	} moves[] = {
		{ ACTION_UP, *at - 1 },
		{ ACTION_DOWN, *at + 1 },
		{ ACTION_PAGE_UP, *at - page },
		{ ACTION_PAGE_DOWN, *at + page },
		{ ACTION_FIRST, 0 },
		{ ACTION_LAST, count },
	};
	for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
		if (moves[i].action == action) {
			*at = MAX(MIN(moves[i].to, count - 1), 0);
			return true;
		}
	}
	return false;
}

bool scroll_handle(struct scroll *scroll, enum action action)
{
	return scroll_move(&scroll->top, action, scroll->count - scroll->height + 1,
			   MAX(scroll->height - 1, 1));
}

void scroll_show(struct scroll *scroll, int64_t at, int64_t count, int height)
{
	scroll->count = count;
	scroll->height = height;
	// A jump lands in the middle; a step only pushes the edge.
	if (at >= 0 && (at < scroll->top - 1 || at > scroll->top + height))
		scroll->top = at - height / 2;
	else if (at >= 0)
		scroll->top = MIN(MAX(scroll->top, at - height + 1), at);
	scroll->top = MAX(MIN(scroll->top, count - height), 0);
}
