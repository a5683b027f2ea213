#include "dap/sources.h"

#include "capture/folder.h"

#include <fcntl.h>
#include <string.h>

char *source_resolved(const char *path)
{
	char *real = realpath(path, NULL);
	return real ? real : xstrdup(path);
}

static char *original_of(const struct walk *walk, const char *file)
{
	return file[0] == '/' ? xstrdup(file) : xasprintf("%s/%s", walk->report->run.folder, file);
}

// Its path in the capture; "" if it has none.
static const char *copy_of(const struct walk *walk, const char *original)
{
	foreach (copy, walk->report->files) {
		auto_free char *path = original_of(walk, copy->file);
		if (strcmp(path, original) == 0)
			return copy->path;
	}
	return "";
}

// NULL for a path that is not that of a file inside.
static char *in_capture(const struct walk *walk, const char *relative)
{
	auto_close int fd = -1;
	auto_error struct error *err = folder_open_inside(walk->capture, relative, &fd);
	auto_free char *path = xasprintf("%s/%s", walk->capture, relative);
	return err ? NULL : source_resolved(path);
}

char *source_of_user(const struct walk *walk, const char *file)
{
	auto_free char *original = original_of(walk, file);
	auto_free char *real = source_resolved(original);
	const char *copy = copy_of(walk, original);
	auto_buffer struct buffer then = { 0 };
	auto_buffer struct buffer now = { 0 };
	auto_error struct error *err = folder_read_inside(walk->capture, copy, &then);
	bool same = err || (folder_read_file(AT_FDCWD, real, &now) && now.length == then.length &&
			    memcmp(buffer_text(&now), buffer_text(&then), now.length) == 0);
	char *kept = same ? NULL : in_capture(walk, copy);
	return kept ? kept : take(original);
}

bool source_is_users(const struct walk *walk, const char *file, const char *path)
{
	auto_free char *original = original_of(walk, file);
	auto_free char *real = source_resolved(original);
	auto_free char *copy = in_capture(walk, copy_of(walk, original));
	return strcmp(real, path) == 0 || (copy && strcmp(copy, path) == 0);
}

char *source_of_launch(const struct walk *walk, int64_t launch)
{
	const struct kernel_file *kernel = walk_launch(walk, launch);
	if (!kernel)
		return NULL;
	return in_capture(walk, *kernel->path ? kernel->path : walk->code->wrapper);
}
