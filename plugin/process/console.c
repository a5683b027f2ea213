#include "process/console.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum {
	TAIL_BYTES = 1 << 20,
	READS_AT_A_TIME = 64,
};

void console_init(struct console *console)
{
	*console = (struct console){ .fd = -1 };
}

void console_deinit(struct console *console)
{
	close_pointer(&console->fd);
	buffer_deinit(&console->fresh);
	buffer_deinit(&console->tail);
}

struct error *console_open(struct console *console, int *fd_ret)
{
	auto_close int ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
	char name[64];
	int theirs = -1;
	if (ours < 0 || grantpt(ours) < 0 || unlockpt(ours) < 0 ||
	    ptsname_r(ours, name, sizeof(name)) != 0 ||
	    (theirs = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
		return error_errno("cannot open a terminal for the script (try --batch)");
	struct winsize size = { .ws_row = 24, .ws_col = 80 };
	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	ioctl(ours, TIOCSWINSZ, &size);
	console->fd = take_fd(&ours);
	console->used = true;
	*fd_ret = theirs;
	return NULL;
}

struct pollfd console_pollfd(const struct console *console)
{
	return (struct pollfd){ .fd = console->fd, .events = POLLIN };
}

static void keep_end(struct buffer *buffer, const char *bytes, size_t length)
{
	buffer_append(buffer, bytes, length);
	if (buffer->length > 2 * (size_t)TAIL_BYTES)
		buffer_drop(buffer, buffer->length - TAIL_BYTES);
}

void console_read(struct console *console)
{
	for (int n = 0; n < READS_AT_A_TIME && console->fd >= 0; n++) {
		char bytes[4096];
		ssize_t length = read(console->fd, bytes, sizeof(bytes));
		if (length < 0 && (errno == EAGAIN || errno == EINTR))
			return;
		if (length <= 0) {
			close(take_fd(&console->fd));
			return;
		}
		keep_end(&console->fresh, bytes, (size_t)length);
		keep_end(&console->tail, bytes, (size_t)length);
	}
}

void console_drain(struct console *console)
{
	console_read(console);
	close_pointer(&console->fd);
	console->fd = -1;
}

void console_take(struct console *console, struct buffer *ret)
{
	if (console->fresh.length)
		buffer_append(ret, console->fresh.data, console->fresh.length);
	buffer_deinit(&console->fresh);
}

void console_type(struct console *console, const char *text)
{
	// A terminal whose input is full drops keys too.
	while (console->fd >= 0 && *text) {
		ssize_t written = write(console->fd, text, strlen(text));
		if (written <= 0)
			return;
		text += written;
	}
}

void console_save(const struct console *console, struct capture *capture)
{
	if (!console->used)
		return;
	size_t length = MIN(console->tail.length, (size_t)TAIL_BYTES);
	const char *start = buffer_text(&console->tail) + console->tail.length - length;
	const char *path = capture_add_bytes(capture, "sources", "output.txt", start, length);
	struct run run = capture_run(capture);
	run.output = path;
	capture_set_run(capture, &run);
}
