#include "capture/state.h"

#include "capture/folder.h"
#include "capture/journal.h"
#include "capture/replace.h"
#include "util/path.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

enum {
	MAX_NAME = 120, // kernels' names can exceed what file systems allow
};

static void capture_fail(struct capture *capture, const char *name)
{
	if (!capture->failed)
		capture->error = error_errno("cannot write %s/%s", capture->options.path, name);
	capture->failed = true;
}

bool capture_close_file(struct capture *capture, const char *path, FILE *file, bool written)
{
	if (!written)
		capture_fail(capture, path);
	if (file && fclose(file) != 0) {
		capture_fail(capture, path);
		written = false;
	}
	if (file && !written)
		unlinkat(capture->folder, path, 0);
	return written;
}

static void capture_log(struct capture *capture, const char *kind, json_t *body)
{
	auto_json json_t *record = json_pack("{s:O}", kind, body);
	if (!capture->failed &&
	    (json_dumpf(record, capture->log, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 ||
	     fputc('\n', capture->log) == EOF || fflush(capture->log) != 0))
		capture_fail(capture, FOLDER_JOURNAL);
}

static void copy_source(struct capture *capture, const char *path, const char *shown_as)
{
	auto_free char *real = path_find(path);
	auto_free char *name = xasprintf("%zu-%s", capture->n_sources++, basename(path));
	json_object_set_new_nocheck(capture->sources, shown_as, json_true());
	auto_buffer struct buffer text = { 0 };
	if (!real || !folder_read_file(AT_FDCWD, real, &text))
		return;
	json_t *copy = capture_add_bytes(capture, "sources", name, buffer_text(&text), text.length);
	capture_record(capture, "source",
		       json_pack("{s:o, s:o}", "file", json_text(shown_as), "path", copy));
}

// From here on the folder holds this run's capture.
static void capture_begin(struct capture *capture)
{
	if (capture->log || capture->failed)
		return;
	auto_json json_t *first = json_pack("{s:o}", "run", take(capture->run));
	auto_free char *line = json_dumps(first, JSON_COMPACT | JSON_ENSURE_ASCII);
	capture->error = replace_begin(capture->folder, capture->options.path, line, &capture->log);
	capture->failed = capture->error != NULL;
	const char *shown_as;
	json_t *path;
	json_object_foreach (capture->sources, shown_as, path)
		copy_source(capture, json_string_value(path), shown_as);
	json_decref(capture_save_report(capture));
}

struct error *capture_create(const struct capture_options *options, json_t *run,
			     struct capture **ret)
{
	auto_json json_t *first = run;
	int folder;
	bool has_capture;
	TRY(replace_lock(options->path, &folder, &has_capture));

	struct capture *capture = xcalloc(1, sizeof(*capture));
	capture->options = *options;
	capture->folder = folder;
	capture->journal = journal_create();
	capture->run = json_object();
	capture->sources = json_object();
	capture->claimed = json_object();
	capture_record(capture, "run", take(first));
	if (!has_capture)
		capture_begin(capture);
	struct error *err = capture->log ? NULL : capture_take_error(capture);
	if (err)
		capture_destroy(capture);
	else
		*ret = capture;
	return err;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	if (capture->log)
		fclose(capture->log);
	close(capture->folder);
	journal_destroy(capture->journal);
	error_destroy(capture->error);
	json_decref(capture->run);
	json_decref(capture->sources);
	json_decref(capture->claimed);
	json_decref(capture->draft);
	shelves_deinit(capture);
	free(capture);
}

struct error *capture_take_error(struct capture *capture)
{
	return take(capture->error);
}

bool capture_has_begun(const struct capture *capture)
{
	return capture->log != NULL;
}

static bool belongs_to_a_call(const char *kind)
{
	static const char *const kinds[] = { "call", "call_update", "tensor", "launch", "input" };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(kind, kinds[i]) == 0)
			return true;
	return false;
}

void capture_record(struct capture *capture, const char *kind, json_t *body)
{
	auto_json json_t *owned = body;
	if (capture->draft && belongs_to_a_call(kind)) {
		json_array_append_new(capture->draft, json_pack("[s, O]", kind, owned));
		return;
	}
	if (strcmp(kind, "run") != 0)
		capture_begin(capture);
	journal_add(capture->journal, kind, owned);
	capture->n_records++;
	if (capture->run)
		json_object_update(capture->run, owned);
	else
		capture_log(capture, kind, owned);
}

void capture_begin_draft(struct capture *capture)
{
	capture->draft = json_array();
	memcpy(capture->n_files_before_draft, capture->n_files, sizeof(capture->n_files));
}

void capture_keep_draft(struct capture *capture)
{
	auto_json json_t *draft = take(capture->draft);
	size_t i;
	json_t *record;
	json_array_foreach (draft, i, record)
		capture_record(capture, json_string_value(json_array_get(record, 0)),
			       json_incref(json_array_get(record, 1)));
}

bool capture_drop_draft(struct capture *capture)
{
	auto_json json_t *draft = take(capture->draft);
	if (draft)
		shelves_drop_draft(capture);
	return draft != NULL;
}

static bool is_the_users(const struct capture *capture, const char *path)
{
	return !json_object_get(capture->claimed, path) &&
	       faccessat(capture->folder, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

FILE *capture_open_file(struct capture *capture, char **path)
{
	capture_begin(capture);
	if (!capture->log)
		return NULL;
	auto_free char *wanted = xstrdup(*path);
	int start = (int)strcspn(wanted, "/") + 1;
	for (int number = 1; is_the_users(capture, *path); number++) {
		free(*path);
		*path = xasprintf("%.*snew%d-%s", start, wanted, number, wanted + start);
	}
	// The journal names it first, so that a later run removes it even if this one is killed.
	if (!json_object_get(capture->claimed, *path)) {
		auto_json json_t *body = json_pack("{s:s}", "path", *path);
		json_object_set_new(capture->claimed, *path, json_true());
		capture_log(capture, "file", body);
	}
	return folder_create_file(capture->folder, *path);
}

int64_t capture_revision(const struct capture *capture)
{
	return capture->n_records;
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
	FILE *file = capture_open_file(capture, &path);
	bool written = file && fwrite(bytes, 1, length, file) == length;
	return json_text(capture_close_file(capture, path, file, written) ? path : NULL);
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
	if (capture->run)
		json_object_set_new_nocheck(capture->sources, shown_as, json_string_nocheck(path));
	else
		copy_source(capture, path, shown_as);
}

json_t *capture_report(const struct capture *capture)
{
	return journal_report(capture->journal);
}

json_t *capture_save_report(struct capture *capture)
{
	static const char draft[] = FOLDER_REPORT ".new";
	json_t *report = capture_report(capture);
	if (!capture->log)
		return report;
	FILE *file = folder_create_file(capture->folder, draft);
	bool written = file && json_dumpf(report, file, JSON_INDENT(1) | JSON_ENSURE_ASCII) == 0 &&
		       fputc('\n', file) != EOF;
	if (capture_close_file(capture, draft, file, written) &&
	    renameat(capture->folder, draft, capture->folder, FOLDER_REPORT) < 0)
		capture_fail(capture, FOLDER_REPORT);
	return report;
}
