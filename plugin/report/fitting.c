#include "report/fitting.h"

#include <string.h>
#include <sys/param.h>

enum {
	MOST_LINES = 6, // of one paragraph
};

#define MORE " ..."

static void shorten(struct paragraph *paragraph, int lines, struct room room)
{
	if (room.height(paragraph, room.width) <= lines)
		return;
	auto_free char *whole = take(paragraph->text);
	// No character has more than four bytes.
	size_t length = MIN(strlen(whole), (size_t)(4 * lines * room.width));
	do {
		length -= MIN(length, strlen(MORE));
		while (length && (whole[length] & 0xc0) == 0x80)
			length--;
		free(paragraph->text);
		paragraph->text = xasprintf("%.*s" MORE, (int)length, whole);
	} while (length && room.height(paragraph, room.width) > lines);
}

static int shorten_all(struct paragraphs *list, int lines, struct room room)
{
	int total = 0;
	foreach (paragraph, *list) {
		shorten(paragraph, lines, room);
		total += room.height(paragraph, room.width);
	}
	return total;
}

// The last of those with the greatest detail; NULL if all must stay.
static struct paragraph *least_needed(const struct paragraphs *list)
{
	struct paragraph *least = NULL;
	foreach (paragraph, *list)
		if (paragraph->detail >= (least ? least->detail : 1))
			least = paragraph;
	return least;
}

int fitting_fit(struct paragraphs *list, struct room room)
{
	int total = shorten_all(list, MOST_LINES, room);
	for (struct paragraph *least; total > room.lines && (least = least_needed(list));) {
		total -= room.height(least, room.width);
		free(least->label);
		free(least->text);
		size_t at = (size_t)(least - list->items);
		list_remove(*list, at);
	}
	for (int lines = MOST_LINES - 1; total > room.lines && lines; lines--)
		total = shorten_all(list, lines, room);
	return total;
}
