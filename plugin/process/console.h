// A pseudo-terminal for a script whose front end needs the real one. Python buffers what it prints
// to a pipe, but not to a terminal.
#pragma once

#include "capture/capture.h"
#include "util/buffer.h"

#include <poll.h>

struct console {
	int fd; // -1 if there is none, or once the script's side has closed
	bool used;
	struct buffer fresh; // not yet taken by the front end
	struct buffer tail;  // the end of all the output, for the capture
};

void console_init(struct console *console);
void console_deinit(struct console *console);
// Gives the script's side.
struct error *console_open(struct console *console, int *fd_ret);

struct pollfd console_pollfd(const struct console *console);
// Neither waits. The second is for when the script has ended.
void console_read(struct console *console);
void console_drain(struct console *console);
void console_take(struct console *console, struct buffer *ret);
void console_type(struct console *console, const char *text);
void console_save(const struct console *console, struct capture *capture);
