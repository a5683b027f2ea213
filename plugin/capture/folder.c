#include "capture/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

enum {
	MAX_TEXT = 256 << 20,
};

static const char *const subfolders[] = { "tensors", "sources", "graphs",   "kernels", "launches",
					  "inputs",  "recipes", "storages", "remedies" };

static bool is_dot(const char *name)
{
	return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static bool folder_is_capture(int folder)
{
	char start[sizeof(FOLDER_MARK)] = "";
	auto_close int fd =
		openat(folder, FOLDER_JOURNAL, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	return fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && strcmp(start, FOLDER_MARK) == 0;
}

bool folder_is_empty(const char *path, bool *ret)
{
	DIR *folder = opendir(path);
	if (!folder)
		return false;
	*ret = true;
	for (const struct dirent *entry; *ret && (entry = readdir(folder));)
		*ret = is_dot(entry->d_name);
	closedir(folder);
	return true;
}

struct error *folder_check(const char *path)
{
	bool empty;
	if (!folder_is_empty(path, &empty))
		return errno == ENOENT ? NULL : error_errno("cannot write a capture to %s", path);
	auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (!empty && !folder_is_capture(folder))
		return error_format("%s holds files that are not a capture; choose another --out",
				    path);
	return NULL;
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

static bool renew_subfolder(int parent, const char *name)
{
	if (mkdirat(parent, name, 0700) == 0)
		return true;
	if (errno != EEXIST)
		return false;
	auto_close int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return false;
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(folder));)
		unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
	return true;
}

struct error *folder_claim(const char *path, int *fd_ret)
{
	if (!folder_make(path))
		return error_errno("cannot make the folder %s", path);
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_errno("cannot write a capture to %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		return error_format("another run is writing to %s; choose another --out", path);
	TRY(folder_check(path));
	unlinkat(fd, FOLDER_REPORT, 0);
	for (size_t i = 0; i < ARRAY_SIZE(subfolders); i++)
		if (!renew_subfolder(fd, subfolders[i]))
			return error_errno("cannot make the folder %s/%s", path, subfolders[i]);
	*fd_ret = take_fd(&fd);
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

static bool read_all(int fd, struct buffer *ret)
{
	char bytes[65536];
	ssize_t length;
	while ((length = read(fd, bytes, sizeof(bytes))) > 0)
		buffer_append(ret, bytes, (size_t)length);
	return length == 0;
}

struct error *folder_open_inside(const char *capture, const char *path, int *fd_ret)
{
	const char *slash = strchr(path, '/');
	auto_free char *subfolder = xasprintf("%.*s", slash ? (int)(slash - path) : 0, path);
	bool known = false;
	for (size_t i = 0; i < ARRAY_SIZE(subfolders); i++)
		known |= strcmp(subfolder, subfolders[i]) == 0;
	if (!known || !slash || strchr(slash + 1, '/'))
		return error_format("%s is not a place in a capture", path);
	auto_close int top = open(capture, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_close int folder =
		top < 0 ? -1
			: openat(top, subfolder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int fd = folder < 0 ? -1 : open_regular(folder, slash + 1);
	if (fd < 0)
		return error_errno("cannot read %s/%s", capture, path);
	*fd_ret = fd;
	return NULL;
}

struct error *folder_read_inside(const char *capture, const char *path, struct buffer *ret)
{
	auto_close int fd = -1;
	TRY(folder_open_inside(capture, path, &fd));
	if (lseek(fd, 0, SEEK_END) > MAX_TEXT)
		return error_format("%s/%s is larger than %d MB", capture, path, MAX_TEXT >> 20);
	if (lseek(fd, 0, SEEK_SET) < 0 || !read_all(fd, ret))
		return error_errno("cannot read %s/%s", capture, path);
	return NULL;
}

bool folder_read_file(int folder, const char *name, struct buffer *ret)
{
	auto_close int fd = open_regular(folder, name);
	return fd >= 0 && read_all(fd, ret);
}
