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

CHOICE_TYPE(backend_outcome,
	[OUTCOME_BREAKS] = "breaks",
	[OUTCOME_PASSES] = "passes",
	[OUTCOME_FAILS] = "fails");

static RECORD_TYPE(backend_run,
	FIELD(backend_run, backend),
	NULLABLE(backend_run, setting),
	CHOICE(backend_run, outcome, backend_outcome),
	NESTED(backend_run, from_eager, float64_error),
	NESTED(backend_run, from_float64, float64_error));

static RECORD_TYPE(backends,
	FIELD(backends, of_repro),
	FIELD(backends, gradients),
	FIELD(backends, torch),
	NULLABLE(backends, no_float64),
	NESTED(backends, eager_from_float64, float64_error),
	LISTED(backends, runs, backend_run));
// clang-format on

struct error *remedy_check_finding(const struct finding *finding)
{
	if (finding->fault == FAULT_EXCEPTION)
		return error_format("the call raised an exception, and such a call is not saved");
	if (finding->fault == FAULT_NUMBER)
		return error_format("a repro compares tensors, and this result is no tensor");
	if (finding->verdict == VERDICT_CRASH)
		return error_format("the process died before its call could be saved");
	if (finding->fault == FAULT_REGISTRATION)
		return error_format(
			"the fault is in a custom op's registration, and the report says"
			" what to change");
	if (finding->fault == FAULT_CAPTURED && finding->stage != STAGE_DYNAMO)
		return error_format("the fault is not in Inductor's code for a graph; only the"
				    " script's own source shows it");
	if (finding->stage == STAGE_DYNAMO)
		return error_format("Dynamo captured the wrong graph, so the fault is not in the"
				    " graph; only the script's own source shows it");
	return NULL;
}

const struct saved_recipe *remedy_find_recipe(const struct report *report,
					      const struct finding *finding)
{
	foreach (saved, report->recipes)
		if (saved->graph == finding->call.graph && saved->call == finding->call.number)
			return saved;
	return NULL;
}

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

struct error *remedy_save_backends(const char *capture, size_t finding,
				   const struct backends *backends)
{
	return save(capture, "backends", finding, &backends_type, backends);
}

struct remedies remedy_load_all(const char *capture, size_t finding, struct arena *arena)
{
	return (struct remedies){
		.repro = load(capture, "repro", finding, &repro_type, arena),
		.backends = load(capture, "backends", finding, &backends_type, arena),
		.workaround = load(capture, "workaround", finding, &workaround_type, arena),
	};
}

void remedy_remove_all(int folder)
{
	DIR *entries = fdopendir(folder);
	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		const char *rest = entry->d_name + strspn(entry->d_name, "0123456789");
		if (rest > entry->d_name &&
		    (strcmp(rest, "-repro.json") == 0 || strcmp(rest, "-workaround.json") == 0 ||
		     strcmp(rest, "-backends.json") == 0))
			unlinkat(dirfd(entries), entry->d_name, 0);
	}
	if (entries)
		closedir(entries);
}
