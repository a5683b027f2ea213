#include "capture/state.h"

#include "capture/folder.h"
#include "capture/load.h"
#include "capture/replace.h"
#include "util/json.h"
#include "util/path.h"

#include <ctype.h>
#include <errno.h>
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
	// A tensor that went with its process leaves the capture as sound as it was.
	if (!written && errno != ESRCH)
		capture_fail(capture, path);
	if (file && fclose(file) != 0) {
		capture_fail(capture, path);
		written = false;
	}
	if (file && !written)
		unlinkat(capture->folder, path, 0);
	return written;
}

static void capture_log(struct capture *capture, const json_t *line)
{
	if (capture->log && !capture->failed &&
	    (json_dumpf(line, capture->log, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 ||
	     fputc('\n', capture->log) == EOF || fflush(capture->log) != 0))
		capture_fail(capture, FOLDER_JOURNAL);
}

static void copy_source(struct capture *capture, const char *path, const char *shown_as)
{
	auto_free char *real = path_find(path);
	auto_free char *name = xasprintf("%lld-%s", (long long)map_get(&capture->sources, shown_as),
					 basename(path));
	auto_buffer struct buffer text = { 0 };
	if (!real || !folder_read_file(AT_FDCWD, real, &text))
		return;
	struct source_file copy = { shown_as, capture_add_bytes(capture, "sources", name,
								buffer_text(&text), text.length) };
	capture_record(capture, RECORD_SOURCE, &source_file_type, &copy);
}

// From here on the folder holds this run's capture.
static void capture_begin(struct capture *capture)
{
	if (capture->log || capture->failed || capture->folder < 0)
		return;
	auto_json json_t *first =
		journal_line(RECORD_RUN, &run_type, journal_run(capture->journal));
	auto_free char *line = json_dumps(first, JSON_COMPACT | JSON_ENSURE_ASCII);
	capture->error = replace_begin(capture->folder, capture->options.path, line, &capture->log);
	capture->failed = capture->error != NULL;
	foreach (source, capture->waiting)
		copy_source(capture, source->path, source->file);
	report_release(capture_save_report(capture));
}

// Takes over `folder`.
static struct capture *capture_new(const struct capture_options *options, int folder,
				   const struct run *run)
{
	struct capture *capture = xcalloc(1, sizeof(*capture));
	capture->options = *options;
	capture->folder = folder;
	capture->first = capture;
	capture->journal = journal_create();
	capture->arena = arena_create(NULL);
	capture->options.path = arena_text(capture->arena, options->path);
	capture_set_run(capture, run);
	return capture;
}

struct error *capture_create(const struct capture_options *options, const struct run *run,
			     struct capture **ret)
{
	int folder;
	bool has_capture;
	TRY(replace_lock(options->path, &folder, &has_capture));

	struct capture *capture = capture_new(options, folder, run);
	if (!has_capture)
		capture_begin(capture);
	struct error *err = capture->log ? NULL : capture_take_error(capture);
	if (err)
		capture_destroy(capture);
	else
		*ret = capture;
	return err;
}

static void list_process(struct capture *first, const struct capture *own)
{
	auto_arena struct arena *arena = arena_create(NULL);
	auto_report const struct report *report = capture_report(own);
	struct process process = process_of_report(report, false, arena);
	capture_record(first, RECORD_PROCESS, &process_type, &process);
}

struct error *capture_add_child(struct capture *first, struct run run, struct capture **ret)
{
	struct capture *last = first;
	for (run.process = 1; last->next; run.process++)
		last = last->next;
	auto_free char *name = xasprintf(FOLDER_PROCESS, (long long)run.process);
	auto_free char *path = xasprintf("%s/%s", first->options.path, name);
	struct capture_options options = first->options;
	options.path = path;
	struct capture *child = last->next = capture_new(&options, -1, &run);
	child->first = first;
	// The list comes first, so that a run that is killed leaves no folder out of it.
	if (last == first)
		list_process(first, first);
	list_process(first, child);
	*ret = child;
	TRY(capture_take_error(first));
	struct error *err = replace_make_child(first->folder, name, path, &child->folder);
	child->failed = err != NULL;
	capture_begin(child);
	return err ? err : capture_take_error(child);
}

void capture_update_process(struct capture *first, const struct process *process)
{
	capture_record(first, RECORD_PROCESS_UPDATE, &process_type, process);
}

void capture_close(struct capture *capture)
{
	if (capture->log)
		fclose(take(capture->log));
	close_pointer(&capture->folder);
	capture->folder = -1;
}

bool capture_reopen(struct capture *child)
{
	child->folder = openat(child->first->folder, basename(child->options.path),
			       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	auto_close int fd =
		openat(child->folder, FOLDER_JOURNAL, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
	child->log = fd < 0 ? NULL : fdopen(fd, "a");
	if (child->log)
		take_fd(&fd);
	else
		capture_close(child);
	return child->log != NULL;
}

static void capture_free(struct capture *capture)
{
	capture_close(capture);
	journal_destroy(capture->journal);
	error_destroy(capture->error);
	arena_release(capture->arena);
	map_deinit(&capture->sources);
	free(capture->waiting.items);
	map_deinit(&capture->claimed);
	json_decref(capture->draft);
	tensor_files_deinit(capture);
	free(capture);
}

void capture_destroy(struct capture *capture)
{
	for (struct capture *next; capture; capture = next) {
		next = capture->next;
		capture_free(capture);
	}
}

struct error *capture_take_error(struct capture *capture)
{
	return take(capture->error);
}

bool capture_has_begun(const struct capture *capture)
{
	return capture->log != NULL;
}

static bool belongs_to_a_call(enum record_kind kind)
{
	return kind == RECORD_CALL || kind == RECORD_CALL_UPDATE || kind == RECORD_TENSOR ||
	       kind == RECORD_LAUNCH || kind == RECORD_INPUT;
}

static void capture_commit(struct capture *capture, const json_t *line)
{
	struct error *err = journal_add(capture->journal, line);
	capture->n_records++;
	if (err && !capture->failed) {
		capture->error = error_prefix(take(err), "a record does not hang together");
		capture->failed = true;
	}
	error_destroy(err);
	capture_log(capture, line);
}

void capture_record(struct capture *capture, enum record_kind kind, const struct type *type,
		    const void *record)
{
	auto_json json_t *line = journal_line(kind, type, record);
	if (capture->draft && belongs_to_a_call(kind)) {
		json_array_append(capture->draft, line);
		return;
	}
	if (kind != RECORD_RUN)
		capture_begin(capture);
	capture_commit(capture, line);
}

struct run capture_run(const struct capture *capture)
{
	return *journal_run(capture->journal);
}

void capture_set_run(struct capture *capture, const struct run *run)
{
	capture_record(capture, RECORD_RUN, &run_type, run);
}

void capture_add_graph(struct capture *capture, const struct graph_file *graph)
{
	capture_record(capture, RECORD_GRAPH, &graph_file_type, graph);
}

void capture_add_code(struct capture *capture, const struct graph_code *code)
{
	capture_record(capture, RECORD_CODE, &graph_code_type, code);
}

void capture_add_recipe(struct capture *capture, const struct saved_recipe *recipe)
{
	capture_record(capture, RECORD_RECIPE, &saved_recipe_type, recipe);
}

void capture_add_call(struct capture *capture, const struct call *call)
{
	capture_record(capture, RECORD_CALL, &call_type, call);
}

void capture_update_call(struct capture *capture, const struct call *call)
{
	capture_record(capture, RECORD_CALL_UPDATE, &call_type, call);
}

void capture_add_finding(struct capture *capture, const struct finding *finding)
{
	capture_record(capture, RECORD_FINDING, &finding_type, finding);
}

void capture_add_unchecked(struct capture *capture, const struct unchecked *unchecked)
{
	capture_record(capture, RECORD_UNCHECKED, &unchecked_type, unchecked);
}

void capture_add_not_finite(struct capture *capture, const struct not_finite *not_finite)
{
	capture_record(capture, RECORD_NOT_FINITE, &not_finite_type, not_finite);
}

struct explanation {
	int64_t id;
	const char *why;
};

static RECORD_TYPE(explanation, FIELD(explanation, id), FIELD(explanation, why));

void capture_explain_tensor(struct capture *capture, const struct tensor_record *tensor)
{
	struct explanation update = { tensor->id, tensor->why };
	auto_json json_t *line = journal_line(RECORD_TENSOR_UPDATE, &explanation_type, &update);
	if (capture->draft)
		json_array_append(capture->draft, line);
	else
		capture_commit(capture, line);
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
	json_t *line;
	json_array_foreach (draft, i, line)
		capture_commit(capture, line);
}

bool capture_drop_draft(struct capture *capture)
{
	auto_json json_t *draft = take(capture->draft);
	if (draft)
		tensor_files_drop_draft(capture);
	return draft != NULL;
}

static bool is_the_users(const struct capture *capture, const char *path)
{
	return map_get(&capture->claimed, path) < 0 &&
	       faccessat(capture->folder, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

struct claim {
	const char *path;
};

static RECORD_TYPE(claim, PATH(claim, path));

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
	if (map_add(&capture->claimed, *path)) {
		auto_json json_t *line =
			journal_line(RECORD_FILE, &claim_type, &(struct claim){ *path });
		capture_log(capture, line);
	}
	return folder_create_file(capture->folder, *path);
}

int64_t capture_revision(const struct capture *capture)
{
	return capture->n_records;
}

const char *capture_add_bytes(struct capture *capture, const char *folder, const char *name,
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
	return capture_close_file(capture, path, file, written) ? arena_text(capture->arena, path)
								: "";
}

const char *capture_add_text(struct capture *capture, const char *folder, const char *name,
			     const char *text)
{
	return capture_add_bytes(capture, folder, name, text, strlen(text));
}

void capture_add_source(struct capture *capture, const char *path, const char *shown_as)
{
	if (!map_add(&capture->sources, shown_as))
		return;
	if (capture->log || capture->failed)
		copy_source(capture, path, shown_as);
	else
		*list_add(capture->waiting) =
			(struct source_file){ arena_text(capture->arena, shown_as),
					      arena_text(capture->arena, path) };
}

bool capture_has_findings(const struct capture *capture)
{
	return journal_has_findings(capture->journal);
}

const struct report *capture_report(const struct capture *capture)
{
	return journal_report(capture->journal);
}

const struct report *capture_save_report(struct capture *capture)
{
	static const char draft[] = FOLDER_REPORT_DRAFT;
	const struct report *report = capture_report(capture);
	if (!capture->log)
		return report;
	FILE *file = folder_create_file(capture->folder, draft);
	if (capture_close_file(capture, draft, file, file && report_print_json(file, report)) &&
	    renameat(capture->folder, draft, capture->folder, FOLDER_REPORT) < 0)
		capture_fail(capture, FOLDER_REPORT);
	return report;
}
