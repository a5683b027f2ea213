#include "capture/remedy.h"

#include "capture/folder.h"
#include "util/json.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

// clang-format off
static RECORD_TYPE(repro,
	FIELD(repro, script),
	FIELD(repro, ops),
	FIELD(repro, real_data),
	FIELD(repro, torch));

static RECORD_TYPE(workaround,
	FIELD(workaround, where),
	FIELD(workaround, line),
	FIELD(workaround, outcome));
// clang-format on

static struct error *save(const char *capture, const char *kind, size_t finding,
			  const struct type *type, const void *record)
{
	auto_json json_t *remedy = record_write(type, record);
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

static void *load(const char *capture, const char *kind, size_t finding, const struct type *type,
		  struct arena *arena)
{
	auto_free char *path = xasprintf(FOLDER_REMEDIES "/%zu-%s.json", finding, kind);
	auto_buffer struct buffer text = { 0 };
	auto_error struct error *err = folder_read_inside(capture, path, &text);
	void *record = arena_alloc(arena, 1, type->size);
	if (!err)
		err = record_parse(type, buffer_text(&text), text.length, READ_STORED, arena,
				   record);
	return err ? NULL : record;
}

struct error *remedy_save_repro(const char *capture, size_t finding, const struct repro *repro)
{
	return save(capture, "repro", finding, &repro_type, repro);
}

struct error *remedy_save_workaround(const char *capture, size_t finding,
				     const struct workaround *workaround)
{
	return save(capture, "workaround", finding, &workaround_type, workaround);
}

const struct repro *remedy_load_repro(const char *capture, size_t finding, struct arena *arena)
{
	return load(capture, "repro", finding, &repro_type, arena);
}

const struct workaround *remedy_load_workaround(const char *capture, size_t finding,
						struct arena *arena)
{
	return load(capture, "workaround", finding, &workaround_type, arena);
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
