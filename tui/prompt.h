// A line of input on the last line of the screen.
#pragma once

#include "draw.h"
#include "util/buffer.h"

struct app;

// The prompt is closed by then, so this may open it again.
typedef void prompt_handler(struct app *app, const char *text);

// A zeroed one is closed.
struct prompt {
	prompt_handler *accept; // NULL while it is closed
	char *label;
	struct buffer text;
	bool suggested; // the first character typed replaces the text
	char **history;
	size_t n_history;
	size_t recalled;
};

void prompt_deinit(struct prompt *prompt);
void prompt_open(struct prompt *prompt, const char *label, const char *text,
		 prompt_handler *accept);
void prompt_close(struct prompt *prompt);
void prompt_take_key(struct prompt *prompt, struct app *app, int key);
// Leaves the pen where the cursor belongs.
void prompt_draw(const struct prompt *prompt, struct pen *pen);
