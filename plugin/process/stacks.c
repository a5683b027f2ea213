#include "process/stacks.h"

#include "util/buffer.h"
#include "util/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define FRAME "  File \""
#define LINE "\", line "

enum {
	MOST_BYTES = 1 << 20,
};

void stacks_init(struct stacks *stacks, const struct hello_message *hello)
{
	pid_t pid = (pid_t)hello->pid;
	auto_free char *path = xasprintf("/proc/%d/fd/%d", (int)pid, (int)hello->stacks);
	int fd = open(path, O_RDWR | O_CLOEXEC);
	stacks_deinit(stacks);
	if (fd >= 0)
		*stacks = (struct stacks){ pid, (int)hello->stacks_signal, fd, hello->libraries };
}

void stacks_deinit(struct stacks *stacks)
{
	if (stacks->pid)
		close(stacks->fd);
	*stacks = (struct stacks){ 0 };
}

void stacks_ask(const struct stacks *stacks)
{
	if (stacks->pid && ftruncate(stacks->fd, 0) == 0)
		tgkill(stacks->pid, stacks->pid, stacks->signal);
}

bool stacks_answered(const struct stacks *stacks)
{
	return !stacks->pid || lseek(stacks->fd, 0, SEEK_END) > 0;
}

static void put_character(struct buffer *text, unsigned long code)
{
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	buffer_append(text, &(char){ (char)((more ? 0xff80U >> more : 0) | code >> 6 * more) }, 1);
	while (more-- > 0)
		buffer_append(text, &(char){ (char)(0x80 | (code >> 6 * more & 0x3f)) }, 1);
}

// faulthandler writes all but printable ASCII as \xe9, \u0416 or \U0001f600, and a name's own
// backslashes as they are.
static char *unescaped(const char *text, const char *end)
{
	static const char kinds[] = "xuU";
	struct buffer plain = { 0 };
	while (text < end) {
		const char *kind = *text == '\\' && text[1] ? strchr(kinds, text[1]) : NULL;
		size_t digits = kind ? 2U << (kind - kinds) : 0;
		bool whole = kind && strspn(text + 2, "0123456789abcdef") >= digits;
		auto_free char *number = whole ? xasprintf("%.*s", (int)digits, text + 2) : NULL;
		unsigned long code = number ? strtoul(number, NULL, 16) : 0;
		if (code && (code < ' ' || code > '~')) {
			// Python holds a byte that is not UTF-8 as a surrogate.
			put_character(&plain, code >= 0xd800 && code < 0xe000 ? 0xfffd : code);
			text += 2 + digits;
		} else {
			buffer_append(&plain, text++, 1);
		}
	}
	return buffer_take(&plain);
}

static bool is_users(const struct stacks *stacks, const char *file)
{
	// Inductor names the modules that it generates by a hash.
	const char *name = basename(file);
	bool generated = strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == 52;
	if (generated || strstr(file, "-packages/") ||
	    (*file == '<' && strcmp(file, "<string>") != 0))
		return false;
	foreach (folder, stacks->libraries)
		if (strncmp(file, *folder, strlen(*folder)) == 0)
			return false;
	return true;
}

// NULL if the line is not a frame. A name may itself hold the words that follow it.
static const char *end_of_file_name(const char *line)
{
	if (strncmp(line, FRAME, strlen(FRAME)) != 0)
		return NULL;
	const char *end = NULL;
	for (const char *at = line + strlen(FRAME); (at = strstr(at, LINE)); at++)
		end = at;
	return end;
}

// The main thread comes last, its innermost frame first.
const struct source_line *stacks_place(const struct stacks *stacks, struct arena *arena)
{
	auto_free char *text = xcalloc(MOST_BYTES + 1, 1);
	ssize_t length = stacks->pid ? pread(stacks->fd, text, MOST_BYTES, 0) : 0;
	// The script writes on from where it had got to before the file was emptied.
	ssize_t start = 0;
	while (start < length && !text[start])
		start++;
	struct lines lines;
	lines_init(&lines, text + start);
	const struct source_line *place = NULL;
	for (size_t i = lines.count; i-- > 0;) {
		const char *line = lines.items[i];
		const char *end = end_of_file_name(line);
		if (!end && strstr(line, "(most recent call first)"))
			break;
		if (!end)
			continue;
		auto_free char *file = unescaped(line + strlen(FRAME), end);
		if (is_users(stacks, file)) {
			struct source_line frame = { arena_text(arena, file),
						     strtoll(end + strlen(LINE), NULL, 10) };
			place = arena_new(arena, frame);
		}
	}
	lines_deinit(&lines);
	return place;
}
