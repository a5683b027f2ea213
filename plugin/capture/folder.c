#include "capture/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum {
	MAX_TEXT = 512 << 20,
};

// A run that was killed as it began may have left a draft.
static bool counts_for_nothing(const char *name)
{
	return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
	       strcmp(name, FOLDER_JOURNAL_DRAFT) == 0;
}

bool folder_is_empty(const char *path, bool *ret)
{
	DIR *folder = opendir(path);
	if (!folder)
		return false;
	*ret = true;
	for (const struct dirent *entry; *ret && (entry = readdir(folder));)
		*ret = counts_for_nothing(entry->d_name);
	closedir(folder);
	return true;
}

bool folder_make(const char *path)
{
	auto_free char *parent = xstrdup(path);
	for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
		if (!slash[strspn(slash, "/")])
			break;
		*slash = '\0';
		mkdir(parent, 0777);
		*slash = '/';
	}
	return mkdir(path, 0700) == 0 || errno == EEXIST;
}

struct error *folder_refuse_link(const char *path)
{
	struct stat status;
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
		return error_format("%s is a link, which a capture never holds", path);
	return NULL;
}

FILE *folder_create_file(int folder, const char *name)
{
	unlinkat(folder, name, 0);
	auto_close int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	if (file)
		take_fd(&fd);
	return file;
}

// -1, with errno set, unless it is a regular file.
static int open_regular(int folder, const char *name)
{
	auto_close int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(status.st_mode) ? take_fd(&fd) : -1;
}

bool folder_read_all(int fd, struct buffer *ret)
{
	struct stat status;
	if (fstat(fd, &status) == 0 && status.st_size > MAX_TEXT) {
		errno = EFBIG;
		return false;
	}
	char bytes[65536];
	ssize_t length;
	while ((length = read(fd, bytes, sizeof(bytes))) > 0)
		buffer_append(ret, bytes, (size_t)length);
	return length == 0;
}

struct error *folder_open_inside(const char *capture, const char *path, int *fd_ret)
{
	if (!path_is_in_capture(path))
		return error_format("%s is not a place in a capture", path);
	const char *slash = path + strcspn(path, "/");
	auto_free char *subfolder = xasprintf("%.*s", (int)(slash - path), path);
	auto_close int top = open(capture, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_close int folder =
		top < 0 ? -1
			: openat(top, subfolder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int fd = folder < 0 ? -1 : open_regular(folder, slash + 1);
	if (fd < 0)
		return folder_read_error(capture, path);
	*fd_ret = fd;
	return NULL;
}

struct error *folder_read_inside(const char *capture, const char *path, struct buffer *ret)
{
	auto_close int fd = -1;
	TRY(folder_open_inside(capture, path, &fd));
	return folder_read_all(fd, ret) ? NULL : folder_read_error(capture, path);
}

struct error *folder_read_error(const char *capture, const char *path)
{
	if (errno == EFBIG)
		return error_format("%s/%s is too large: the limit is %d MiB", capture, path,
				    MAX_TEXT >> 20);
	if (errno == ELOOP || errno == EINVAL)
		return error_format(
			"%s/%s is a link or a special file, which a capture never holds", capture,
			path);
	return error_errno("cannot read %s/%s", capture, path);
}

bool folder_read_file(int folder, const char *name, struct buffer *ret)
{
	auto_close int fd = open_regular(folder, name);
	return fd >= 0 && folder_read_all(fd, ret);
}
