#include "util/scratch.h"

#include <ftw.h>
#include <stdio.h>

enum {
	OPEN_FOLDERS = 8,
};

struct error *scratch_make(const char *purpose, char **ret)
{
	const char *parent = getenv("TMPDIR");
	auto_free char *path =
		xasprintf("%s/diverge-%s-XXXXXX", parent && *parent ? parent : "/tmp", purpose);
	char *whole = mkdtemp(path) ? realpath(path, NULL) : NULL;
	if (!whole)
		return error_errno("cannot make %s; set TMPDIR", path);
	*ret = whole;
	return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status;
	(void)kind;
	(void)walk;
	return remove(path);
}

void scratch_remove(const char *path)
{
	if (path)
		nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
