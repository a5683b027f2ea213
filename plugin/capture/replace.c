#include "capture/replace.h"

#include "capture/folder.h"
#include "capture/remedy.h"
#include "util/json.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

static bool is_capture(int folder)
{
	char start[sizeof(FOLDER_MARK)] = "";
	auto_close int fd =
		openat(folder, FOLDER_JOURNAL, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	return fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && strcmp(start, FOLDER_MARK) == 0;
}

struct error *replace_check(const char *path)
{
	bool empty;
	if (!folder_is_empty(path, &empty))
		return errno == ENOENT ? NULL : error_errno("cannot write a capture to %s", path);
	auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (!empty && !is_capture(folder))
		return error_format("%s holds files that are not a capture; choose another --out",
				    path);
	return NULL;
}

struct error *replace_lock(const char *path, int *fd_ret, bool *has_capture_ret)
{
	if (!folder_make(path))
		return error_errno("cannot make the folder %s", path);
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || access(path, W_OK) < 0)
		return error_errno("cannot write a capture to %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_format("another run is writing to %s; choose another --out", path);
	TRY(replace_check(path));
	*has_capture_ret = is_capture(fd);
	*fd_ret = take_fd(&fd);
	return NULL;
}

static int open_subfolder(int folder, const char *name)
{
	return openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

struct error *replace_make_child(int parent, const char *name, const char *path, int *fd_ret)
{
	mkdirat(parent, name, 0700);
	auto_close int fd = open_subfolder(parent, name);
	if (fd < 0)
		return error_errno("cannot make the folder %s", path);
	if (!is_capture(fd) && (faccessat(fd, FOLDER_REPORT, F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
				faccessat(fd, FOLDER_JOURNAL, F_OK, AT_SYMLINK_NOFOLLOW) == 0))
		return error_format("%s holds files that are not a capture; choose another --out",
				    path);
	*fd_ret = take_fd(&fd);
	return NULL;
}

static void remove_named_in(int folder, const json_t *body)
{
	static const char *const keys[] = { "path", "lowered", "wrapper", "origins", "output" };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *path = field_string(body, keys[i]);
		if (!path_is_in_capture(path))
			continue;
		auto_free char *name = xasprintf("%.*s", (int)strcspn(path, "/"), path);
		auto_close int subfolder = open_subfolder(folder, name);
		unlinkat(subfolder, path + strlen(name) + 1, 0);
	}
}

static FILE *open_journal(int folder)
{
	auto_close int fd =
		openat(folder, FOLDER_JOURNAL, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	FILE *journal = fd < 0 ? NULL : fdopen(fd, "r");
	if (journal)
		take_fd(&fd);
	return journal;
}

// Every file that a run writes is named in its journal, which this closes. It may be NULL. Returns
// how many processes it lists.
static int64_t remove_journaled(int folder, FILE *journal)
{
	auto_free char *line = NULL;
	int64_t n_processes = 0;
	for (size_t room = 0; journal && getline(&line, &room, journal) > 0;) {
		auto_json json_t *record = json_loads(line, 0, NULL);
		const json_t *body = json_object_iter_value(json_object_iter(record));
		n_processes += field(record, "process") != NULL;
		remove_named_in(folder, body);
		for (size_t i = 0; i < json_array_size(field(body, "launches")); i++)
			remove_named_in(folder, json_array_get(field(body, "launches"), i));
	}
	if (journal)
		fclose(journal);
	remedy_remove_all(open_subfolder(folder, FOLDER_REMEDIES));
	return n_processes;
}

// A folder that holds a file of the user's stays.
static void remove_child(int parent, int64_t number)
{
	auto_free char *name = xasprintf(FOLDER_PROCESS, (long long)number);
	auto_close int folder = open_subfolder(parent, name);
	if (folder < 0 || !is_capture(folder))
		return;
	unlinkat(folder, FOLDER_REPORT, 0);
	unlinkat(folder, FOLDER_REPORT_DRAFT, 0);
	remove_journaled(folder, open_journal(folder));
	unlinkat(folder, FOLDER_JOURNAL, 0);
	for (const char *const *own = capture_folders; *own; own++)
		unlinkat(folder, *own, AT_REMOVEDIR);
	unlinkat(parent, name, AT_REMOVEDIR);
}

// At every moment the folder is the earlier capture or this one, and opens.
static FILE *start_journal(int folder, const char *first_line)
{
	FILE *file = folder_create_file(folder, FOLDER_JOURNAL_DRAFT);
	if (file && fprintf(file, "%s\n", first_line) > 0 && fflush(file) == 0 &&
	    (unlinkat(folder, FOLDER_REPORT, 0) == 0 || errno == ENOENT) &&
	    renameat(folder, FOLDER_JOURNAL_DRAFT, folder, FOLDER_JOURNAL) == 0)
		return file;
	int cause = errno;
	if (file)
		fclose(file);
	unlinkat(folder, FOLDER_JOURNAL_DRAFT, 0);
	errno = cause;
	return NULL;
}

struct error *replace_begin(int folder, const char *path, const char *first_line,
			    FILE **journal_ret)
{
	for (const char *const *name = capture_folders; *name; name++) {
		mkdirat(folder, *name, 0700);
		auto_close int subfolder = open_subfolder(folder, *name);
		if (subfolder < 0)
			return error_errno("cannot make the folder %s/%s", path, *name);
	}
	FILE *earlier = open_journal(folder);
	FILE *journal = start_journal(folder, first_line);
	if (!journal) {
		struct error *err = error_errno("cannot write a capture to %s", path);
		if (earlier)
			fclose(earlier);
		return err;
	}
	int64_t n_processes = remove_journaled(folder, earlier);
	for (int64_t number = 1; number < n_processes; number++)
		remove_child(folder, number);
	*journal_ret = journal;
	return NULL;
}
