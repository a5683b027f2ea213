#include "capture/capture.h"

#include "capture/folder.h"
#include "capture/journal.h"
#include "util/path.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

enum {
	MAX_NAME = 120, // kernels' names can exceed what file systems allow
};

// The kinds of record that come with a safetensors file.
enum shelf {
	SHELF_TENSORS,
	SHELF_LAUNCHES,
	SHELF_INPUTS,
	SHELF_STORAGES,
	N_SHELVES,
};

static const struct {
	const char *folder;
	const char *record;
	const char *update;
} shelves[N_SHELVES] = {
	[SHELF_TENSORS] = { "tensors", "tensor", "tensor_update" },
	[SHELF_LAUNCHES] = { "launches", "launch", "launch_update" },
	[SHELF_INPUTS] = { "inputs", "input", "input_update" },
	[SHELF_STORAGES] = { "storages", "storage", "storage_update" },
};

struct tensor_file {
	uint64_t bytes; // 0 if there is none
	enum importance importance;
};

struct capture {
	struct capture_options options;
	int folder;
	FILE *log;
	struct journal *journal;
	struct error *error;
	bool failed;
	json_t *sources; // the paths copied so far, as keys
	struct tensor_file *files[N_SHELVES];
	size_t n_files[N_SHELVES];
	int64_t n_records;
	uint64_t bytes[IMPORTANCE_NEVER];
	uint64_t reserved; // for storages
	bool full;
};

static void capture_fail(struct capture *capture, const char *name)
{
	if (!capture->failed)
		capture->error = error_errno("cannot write %s/%s", capture->options.path, name);
	capture->failed = true;
}

// Closes a file that was `written` or not. A partial file is removed.
static bool capture_close_file(struct capture *capture, const char *name, FILE *file, bool written)
{
	if (!written)
		capture_fail(capture, name);
	if (file && fclose(file) != 0) {
		capture_fail(capture, name);
		written = false;
	}
	if (!written)
		unlinkat(capture->folder, name, 0);
	return written;
}

static bool capture_write_file(struct capture *capture, const char *name, const char *bytes,
			       size_t length)
{
	FILE *file = folder_create_file(capture->folder, name);
	return capture_close_file(capture, name, file,
				  file && fwrite(bytes, 1, length, file) == length);
}

struct error *capture_create(const struct capture_options *options, json_t *run,
			     struct capture **ret)
{
	auto_json json_t *first = json_pack("{s:o}", "run", run);
	auto_free char *line = json_dumps(first, JSON_COMPACT | JSON_ENSURE_ASCII);
	auto_close int folder = -1;
	FILE *log;
	TRY(folder_claim(options->path, line, &folder, &log));

	struct capture *capture = xcalloc(1, sizeof(*capture));
	capture->options = *options;
	capture->folder = take_fd(&folder);
	capture->log = log;
	capture->journal = journal_create();
	capture->sources = json_object();
	journal_add(capture->journal, "run", run);
	capture->n_records = 1;
	json_decref(capture_save_report(capture));
	*ret = capture;
	return NULL;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	fclose(capture->log);
	close(capture->folder);
	journal_destroy(capture->journal);
	error_destroy(capture->error);
	json_decref(capture->sources);
	for (int shelf = 0; shelf < N_SHELVES; shelf++)
		free(capture->files[shelf]);
	free(capture);
}

struct error *capture_take_error(struct capture *capture)
{
	return take(capture->error);
}

void capture_record(struct capture *capture, const char *kind, json_t *body)
{
	auto_json json_t *record = json_pack("{s:o}", kind, body);
	journal_add(capture->journal, kind, body);
	capture->n_records++;
	if (!capture->failed &&
	    (json_dumpf(record, capture->log, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 ||
	     fputc('\n', capture->log) == EOF || fflush(capture->log) != 0))
		capture_fail(capture, FOLDER_JOURNAL);
}

int64_t capture_revision(const struct capture *capture)
{
	return capture->n_records;
}

static char *tensor_path(enum shelf shelf, size_t id)
{
	return xasprintf("%s/%04zu.safetensors", shelves[shelf].folder, id);
}

static void capture_note_full(struct capture *capture)
{
	if (!capture->full)
		capture_record(capture, "run", json_pack("{s:b}", "dump_limit_reached", true));
	capture->full = true;
}

// Returns the bytes that this frees.
static uint64_t capture_give_up(struct capture *capture, enum shelf shelf, size_t id)
{
	struct tensor_file *file = &capture->files[shelf][id];
	capture_record(capture, shelves[shelf].update,
		       json_pack("{s:I, s:n}", "id", (json_int_t)id, "path"));
	auto_free char *path = tensor_path(shelf, id);
	unlinkat(capture->folder, path, 0);
	uint64_t bytes = file->bytes;
	capture->bytes[file->importance] -= bytes;
	file->bytes = 0;
	return bytes;
}

// Gives up the latest files of less importance, if that frees enough.
static bool capture_make_room(struct capture *capture, uint64_t needed, enum importance importance)
{
	uint64_t room = capture->options.max_bytes;
	uint64_t lesser = 0;
	for (int level = 0; level < IMPORTANCE_NEVER; level++) {
		room -= capture->bytes[level];
		lesser += level < (int)importance ? capture->bytes[level] : 0;
	}
	if (needed <= room)
		return true;
	capture_note_full(capture);
	if (needed - room > lesser)
		return false;
	for (int level = 0; room < needed; level++)
		for (int shelf = N_SHELVES; shelf-- > 0;)
			for (size_t id = capture->n_files[shelf]; room < needed && id-- > 0;) {
				const struct tensor_file *file = &capture->files[shelf][id];
				if (file->bytes && (int)file->importance == level)
					room += capture_give_up(capture, (enum shelf)shelf, id);
			}
	return true;
}

bool capture_wants(const struct capture *capture, enum importance importance)
{
	return importance >= capture->options.keep && !capture->failed;
}

static int64_t capture_shelve(struct capture *capture, enum shelf shelf, json_t *entry,
			      const struct named_tensor *tensors, size_t count,
			      enum importance importance)
{
	size_t id = capture->n_files[shelf];
	uint64_t bytes = safetensors_size(tensors, count);
	auto_free char *path = tensor_path(shelf, id);
	bool kept =
		capture_wants(capture, importance) && capture_make_room(capture, bytes, importance);
	if (kept) {
		FILE *file = folder_create_file(capture->folder, path);
		kept = capture_close_file(capture, path, file,
					  file && safetensors_write(file, tensors, count));
	}
	*append(capture->files[shelf], capture->n_files[shelf]) =
		(struct tensor_file){ kept ? bytes : 0, importance };
	capture->bytes[importance] += kept ? bytes : 0;
	json_object_set_new(entry, "id", json_integer((json_int_t)id));
	json_object_set_new(entry, "path", json_text(kept ? path : NULL));
	capture_record(capture, shelves[shelf].record, json_incref(entry));
	return (int64_t)id;
}

int64_t capture_add_tensor(struct capture *capture, json_t *entry,
			   const struct named_tensor *tensors, size_t count,
			   enum importance importance)
{
	return capture_shelve(capture, SHELF_TENSORS, entry, tensors, count, importance);
}

// What a tensor was made from yields to the tensor itself.
static enum importance just_below(const struct capture *capture, enum importance importance)
{
	return importance > capture->options.keep ? importance - 1 : importance;
}

void capture_add_launch(struct capture *capture, json_t *entry, const struct named_tensor *tensors,
			size_t count, enum importance importance)
{
	capture_shelve(capture, SHELF_LAUNCHES, entry, tensors, count,
		       just_below(capture, importance));
}

void capture_add_input(struct capture *capture, json_t *entry, const struct tensor *tensor,
		       enum importance importance)
{
	capture_shelve(capture, SHELF_INPUTS, entry, &(struct named_tensor){ "value", tensor }, 1,
		       just_below(capture, importance));
}

bool capture_reserve_storages(struct capture *capture, uint64_t bytes)
{
	if (!capture_wants(capture, IMPORTANCE_FINDING) ||
	    bytes > capture->options.max_bytes / 2 - capture->reserved)
		return false;
	capture->reserved += bytes;
	return true;
}

void capture_add_storage(struct capture *capture, json_t *entry, const struct tensor *bytes)
{
	capture_shelve(capture, SHELF_STORAGES, entry, &(struct named_tensor){ "bytes", bytes }, 1,
		       IMPORTANCE_FINDING);
}

void capture_promote(struct capture *capture, int64_t id)
{
	struct tensor_file *file = &capture->files[SHELF_TENSORS][id];
	capture->bytes[file->importance] -= file->bytes;
	file->importance = IMPORTANCE_FINDING;
	capture->bytes[file->importance] += file->bytes;
}

json_t *capture_add_bytes(struct capture *capture, const char *folder, const char *name,
			  const char *bytes, size_t length)
{
	// The start and the end of a name tell files apart; the middle can go.
	size_t excess = strlen(name) > MAX_NAME ? strlen(name) - MAX_NAME : 0;
	auto_free char *path = excess ? xasprintf("%s/%.*s%s", folder, MAX_NAME / 2, name,
						  name + MAX_NAME / 2 + excess)
				      : xasprintf("%s/%s", folder, name);
	for (char *at = path + strlen(folder) + 1; *at; at++)
		if (!isascii(*at) || !(isalnum((unsigned char)*at) || strchr("._-", *at)))
			*at = '_';
	return json_text(capture_write_file(capture, path, bytes, length) ? path : NULL);
}

json_t *capture_add_text(struct capture *capture, const char *folder, const char *name,
			 const char *text)
{
	return capture_add_bytes(capture, folder, name, text, strlen(text));
}

void capture_add_source(struct capture *capture, const char *path, const char *shown_as)
{
	if (json_object_get(capture->sources, shown_as))
		return;
	size_t number = json_object_size(capture->sources);
	json_object_set_new_nocheck(capture->sources, shown_as, json_true());
	auto_free char *real = path_find(path);
	auto_buffer struct buffer text = { 0 };
	if (!real || !folder_read_file(AT_FDCWD, real, &text))
		return;
	auto_free char *name = xasprintf("%zu-%s", number, basename(path));
	json_t *copy = capture_add_bytes(capture, "sources", name, buffer_text(&text), text.length);
	capture_record(capture, "source",
		       json_pack("{s:o, s:o}", "file", json_text(shown_as), "path", copy));
}

json_t *capture_report(const struct capture *capture)
{
	return journal_report(capture->journal);
}

json_t *capture_save_report(struct capture *capture)
{
	static const char draft[] = FOLDER_REPORT ".new";
	json_t *report = capture_report(capture);
	FILE *file = folder_create_file(capture->folder, draft);
	bool written = file && json_dumpf(report, file, JSON_INDENT(1) | JSON_ENSURE_ASCII) == 0 &&
		       fputc('\n', file) != EOF;
	if (capture_close_file(capture, draft, file, written) &&
	    renameat(capture->folder, draft, capture->folder, FOLDER_REPORT) < 0)
		capture_fail(capture, FOLDER_REPORT);
	return report;
}
