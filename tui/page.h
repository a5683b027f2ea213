// Wrapped text to scroll through, and the arithmetic of scrolling.
#pragma once

#include "draw.h"
#include "keys.h"
#include "report/paragraphs.h"

#include <stdint.h>

struct page_line {
	char *label; // as wide on each line of a paragraph
	enum style label_style;
	char *text;
	enum style style;
	bool is_item; // of a list
};

// Zero all but the width to begin.
struct page {
	int width;
	struct page_line *lines;
	size_t count;
};

// A place in something longer than its area. A zeroed one is at the top.
struct scroll {
	int64_t top;
	int64_t count; // these two are from the last time that it was drawn
	int height;
};

void page_deinit(struct page *page);
#define auto_page __attribute__((cleanup(page_deinit)))

void page_add(struct page *page, enum style label_style, const char *label, enum style style,
	      const char *text);
// Consumes `paragraphs`.
void page_add_paragraphs(struct page *page, struct paragraphs paragraphs);
// `scroll` is first brought within the page. NULL shows the top.
void page_draw(const struct page *page, struct area area, struct scroll *scroll);
// A sentence in place of a view's contents.
void page_draw_note(struct area area, const char *text);

// Where a movement takes a position among `count`. False, with `*at` unchanged, for other actions.
bool scroll_move(int64_t *at, enum action action, int64_t count, int page);
bool scroll_handle(struct scroll *scroll, enum action action);
// Notes the sizes, and moves as little as it can to show `at`, unless that is negative.
void scroll_show(struct scroll *scroll, int64_t at, int64_t count, int height);
