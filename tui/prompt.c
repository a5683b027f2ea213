#include "prompt.h"

#include "keys.h"
#include "terminal.h"

#include <curses.h>
#include <limits.h>
#include <wchar.h>

void prompt_deinit(struct prompt *prompt)
{
	prompt_close(prompt);
	for (size_t i = 0; i < prompt->n_history; i++)
		free(prompt->history[i]);
	free((void *)prompt->history);
}

static void set_text(struct prompt *prompt, const char *text)
{
	buffer_deinit(&prompt->text);
	buffer_printf(&prompt->text, "%s", text);
}

void prompt_open(struct prompt *prompt, const char *label, const char *text, prompt_handler *accept)
{
	prompt_close(prompt);
	prompt->accept = accept;
	prompt->label = xstrdup(label);
	prompt->suggested = true;
	prompt->recalled = prompt->n_history;
	set_text(prompt, text);
}

void prompt_close(struct prompt *prompt)
{
	prompt->accept = NULL;
	free(take(prompt->label));
	buffer_deinit(&prompt->text);
}

static void rub_out(struct buffer *text, bool word)
{
	for (bool more = true; more && text->length;) {
		char last = text->data[--text->length];
		text->data[text->length] = '\0';
		more = (last & 0xc0) == 0x80 ||
		       (word && text->length && text->data[text->length - 1] != ' ');
	}
}

static void type(struct prompt *prompt, int key)
{
	char bytes[MB_LEN_MAX];
	size_t length = wcrtomb(bytes, (wchar_t)key, &(mbstate_t){ 0 });
	if (prompt->suggested)
		set_text(prompt, "");
	if (length != (size_t)-1)
		buffer_append(&prompt->text, bytes, length);
}

static void recall(struct prompt *prompt, bool earlier)
{
	if (earlier && prompt->recalled)
		prompt->recalled--;
	else if (!earlier && prompt->recalled < prompt->n_history)
		prompt->recalled++;
	set_text(prompt,
		 prompt->recalled < prompt->n_history ? prompt->history[prompt->recalled] : "");
}

static void submit(struct prompt *prompt, struct app *app)
{
	prompt_handler *accept = prompt->accept;
	auto_free char *text = buffer_take(&prompt->text);
	if (*text)
		*append(prompt->history, prompt->n_history) = xstrdup(text);
	prompt_close(prompt);
	accept(app, text);
}

void prompt_take_key(struct prompt *prompt, struct app *app, int key)
{
	if (key == '\n') {
		submit(prompt, app);
		return;
	}
	if (key == KEYS_ESCAPE)
		prompt_close(prompt);
	else if (key == TERMINAL_KEY(KEY_BACKSPACE) || key == KEYS_CONTROL('W'))
		rub_out(&prompt->text, key == KEYS_CONTROL('W'));
	else if (key == KEYS_CONTROL('U'))
		set_text(prompt, "");
	else if (key == TERMINAL_KEY(KEY_UP) || key == TERMINAL_KEY(KEY_DOWN))
		recall(prompt, key == TERMINAL_KEY(KEY_UP));
	else if (key >= ' ' && key < TERMINAL_KEY(0))
		type(prompt, key);
	prompt->suggested &= key == TERMINAL_RESIZED;
}

void prompt_draw(const struct prompt *prompt, struct pen *pen)
{
	pen_put(pen, STYLE_STRONG, prompt->label);
	const char *text = buffer_text(&prompt->text);
	while (*text && (draw_width(text) >= pen->end - pen->x || (*text & 0xc0) == 0x80))
		text++;
	pen->selected = prompt->suggested;
	pen_put(pen, STYLE_PLAIN, text);
}
