#include "process/descendants.h"

#include "capture/folder.h"
#include "util/clock.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>

enum {
	LOOK_EVERY_MS = 250,
};

struct error *descendants_init(struct descendants *descendants, descendants_listener *leave_open,
			       void *context)
{
	// The name tells the file from whatever has the same path once this process has ended.
	// Nobody can guess it, and so take the socket of that name first.
	unsigned long long chance = 0;
	bool drawn = getentropy(&chance, sizeof(chance)) == 0;
	auto_free char *name = xasprintf("diverge-%016llx", chance);
	*descendants =
		(struct descendants){ leave_open, context, .fd = memfd_create(name, MFD_CLOEXEC) };
	if (!drawn || descendants->fd < 0)
		return error_errno("cannot make a file for the script's child processes");
	descendants->address = xasprintf("/proc/%d/fd/%d /memfd:%s (deleted)", (int)getpid(),
					 descendants->fd, name);
	return NULL;
}

void descendants_deinit(struct descendants *descendants)
{
	close_pointer(&descendants->fd);
	free(descendants->address);
	free(descendants->alive);
}

// Empty if the process has gone.
static struct buffer read_about(pid_t pid, const char *name)
{
	auto_free char *path = xasprintf("/proc/%d/%s", (int)pid, name);
	struct buffer text = { 0 };
	folder_read_file(AT_FDCWD, path, &text);
	return text;
}

static void add_alive(struct descendants *descendants, pid_t pid)
{
	for (size_t i = 0; i < descendants->n_alive; i++)
		if (descendants->alive[i] == pid)
			return;
	*append(descendants->alive, descendants->n_alive) = pid;
}

static void add_children(struct descendants *descendants, pid_t parent)
{
	auto_free char *pattern = xasprintf("/proc/%d/task/*/children", (int)parent);
	glob_t found = { 0 };
	glob(pattern, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		auto_buffer struct buffer text = { 0 };
		folder_read_file(AT_FDCWD, found.gl_pathv[i], &text);
		char *rest = (char *)buffer_text(&text);
		for (long pid; (pid = strtol(rest, &rest, 10)) > 0;)
			add_alive(descendants, (pid_t)pid);
	}
	globfree(&found);
}

struct contents {
	bool python;
	bool pytorch; // in Python, or as a model that AOTInductor built
	bool agent;
};

static struct contents contents_of(pid_t pid)
{
	auto_buffer struct buffer maps = read_about(pid, "maps");
	const char *text = buffer_text(&maps);
	return (struct contents){
		.python = strstr(text, "/python"),
		.pytorch = strstr(text, "/libtorch_python.so") || strstr(text, ".wrapper.so"),
		.agent = strstr(text, "/libdiverge-shim.so"),
	};
}

static void add_entry(const struct descendants *descendants, const char *what, const char *why,
		      const char *remedy)
{
	struct unchecked_message entry = { NO_SITE,	    -1, what, why, .essential = true,
					   .remedy = remedy };
	descendants->leave_open(descendants->context, &entry);
}

static void add_process(const struct descendants *descendants, pid_t pid, const char *why,
			const char *remedy)
{
	auto_buffer struct buffer command = read_about(pid, "cmdline");
	for (size_t i = 0; i + 1 < command.length; i++)
		command.data[i] = (char)(command.data[i] ? command.data[i] : ' ');
	auto_free char *what =
		xasprintf("whatever the child process `%.200s` compiles", buffer_text(&command));
	if (command.length)
		add_entry(descendants, what, why, remedy);
}

// The shim is mapped before PyTorch, but a map is not read in one moment.
static bool is_unwatched(pid_t pid)
{
	struct contents contents = contents_of(pid);
	if (!contents.pytorch || contents.agent)
		return false;
	contents = contents_of(pid);
	return contents.pytorch && !contents.agent;
}

void descendants_look(struct descendants *descendants, pid_t keeper, bool now)
{
	if (!now && clock_ms() < descendants->next_look_ms)
		return;
	descendants->next_look_ms = clock_ms() + LOOK_EVERY_MS;
	descendants->n_alive = 0;
	add_children(descendants, keeper);
	pid_t inner_keeper = descendants->n_alive ? descendants->alive[0] : 0;
	descendants->n_alive = 0;
	add_children(descendants, inner_keeper);
	for (size_t i = 0; i < descendants->n_alive; i++) {
		pid_t pid = descendants->alive[i];
		add_children(descendants, pid);
		if (is_unwatched(pid))
			add_process(
				descendants, pid,
				"it uses PyTorch, and diverge's agent could not enter it",
				"Start it from Python, without -I, -E or -S, and let it keep its"
				" PYTHONPATH.");
	}
}

bool descendants_linger(const struct descendants *descendants)
{
	for (size_t i = 0; i < descendants->n_alive; i++)
		if (contents_of(descendants->alive[i]).python)
			return true;
	return false;
}

// These work for another process, and end some seconds after it if it is killed: a data loader's
// workers, Inductor's, and our own forks.
static bool only_serves(pid_t pid)
{
	static const char compiler[] = "/torch/_inductor/compile_worker/";
	auto_buffer struct buffer name = read_about(pid, "comm");
	auto_buffer struct buffer command = read_about(pid, "cmdline");
	return strcmp(buffer_text(&name), "pt_data_worker\n") == 0 ||
	       strcmp(buffer_text(&name), "diverge-fork\n") == 0 ||
	       memmem(buffer_text(&command), command.length, compiler, strlen(compiler));
}

void descendants_finish(struct descendants *descendants, bool left_running)
{
	for (size_t i = 0; left_running && i < descendants->n_alive; i++)
		if (contents_of(descendants->alive[i]).pytorch &&
		    !only_serves(descendants->alive[i]))
			add_process(descendants, descendants->alive[i],
				    "it uses PyTorch, and was still running when the script ended",
				    "Let the script wait for it.");
	auto_buffer struct buffer text = { 0 };
	if (lseek(descendants->fd, 0, SEEK_SET) < 0 || !folder_read_all(descendants->fd, &text))
		add_entry(descendants, "whatever child processes compiled", strerror(errno), "");
	struct lines lines;
	lines_init(&lines, buffer_text(&text));
	for (size_t i = 0; i < lines.count; i++) {
		auto_message struct message message = { 0 };
		auto_error struct error *err =
			message_decode(lines.items[i], strlen(lines.items[i]), &message);
		if (!err && message.event == EVENT_UNCHECKED && message.unchecked.essential)
			descendants->leave_open(descendants->context, &message.unchecked);
		else
			add_entry(descendants, "something", "its entry is garbled", "");
	}
	lines_deinit(&lines);
}
