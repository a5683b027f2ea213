#include "capture/remedy.h"

#include "capture/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct error *remedy_save(const char *capture, const char *kind, size_t finding,
			  const json_t *remedy)
{
	auto_free char *path = xasprintf("%s/" FOLDER_REMEDIES, capture);
	auto_free char *name = xasprintf("%zu-%s.json", finding, kind);
	// An archive may have dropped the folder while it was empty.
	mkdir(path, 0700);
	auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	FILE *file = folder < 0 ? NULL : folder_create_file(folder, name);
	bool written = file && json_dumpf(remedy, file, JSON_INDENT(1)) == 0;
	if ((file && fclose(file) != 0) || !written)
		return error_errno("cannot note this in %s", path);
	return NULL;
}

json_t *remedy_load(const char *capture, const char *kind, size_t finding)
{
	auto_free char *path = xasprintf(FOLDER_REMEDIES "/%zu-%s.json", finding, kind);
	auto_buffer struct buffer text = { 0 };
	auto_error struct error *err = folder_read_inside(capture, path, &text);
	return err ? NULL : json_loadb(buffer_text(&text), text.length, 0, NULL);
}

void remedy_remove_all(int folder)
{
	DIR *entries = fdopendir(folder);
	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		const char *rest = entry->d_name + strspn(entry->d_name, "0123456789");
		if (rest > entry->d_name &&
		    (strcmp(rest, "-repro.json") == 0 || strcmp(rest, "-workaround.json") == 0))
			unlinkat(dirfd(entries), entry->d_name, 0);
	}
	if (entries)
		closedir(entries);
}
