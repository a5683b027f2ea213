#include "capture/ranks.h"

#include "capture/capture.h"
#include "capture/folder.h"
#include "capture/journal.h"
#include "util/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#define PREFIX "rank-"

enum {
	WAIT_MS = 60000,
	TICK_MS = 50,
	MAX_RANKS = 1 << 17,
};

char *ranks_folder(const char *set, int64_t rank)
{
	return xasprintf("%s/" PREFIX "%lld", set, (long long)rank);
}

static bool is_capture(const char *path)
{
	auto_free char *journal = xasprintf("%s/" FOLDER_JOURNAL, path);
	auto_free char *report = xasprintf("%s/" FOLDER_REPORT, path);
	return access(journal, F_OK) == 0 || access(report, F_OK) == 0;
}

struct error *ranks_check(const char *set)
{
	return is_capture(set)
		       ? error_format("%s is the capture of a single process; choose another --out",
				      set)
		       : NULL;
}

static char *note_path(const char *folder)
{
	return xasprintf("%s.earlier", folder);
}

void ranks_note_earlier(const char *folder, bool earlier)
{
	auto_free char *path = note_path(folder);
	if (earlier)
		mknod(path, S_IFREG | 0600, 0);
	else
		unlink(path);
}

static bool is_earlier(const char *folder)
{
	auto_free char *path = note_path(folder);
	return access(path, F_OK) == 0;
}

// A run holds a lock on its folder.
void ranks_wait(const char *set, int64_t n_ranks)
{
	int64_t deadline = clock_ms() + WAIT_MS;
	for (int64_t rank = 0; rank < MIN(n_ranks, MAX_RANKS); rank++) {
		auto_free char *path = ranks_folder(set, rank);
		auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		while (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && clock_ms() < deadline)
			poll(NULL, 0, TICK_MS);
	}
}

// -1 if the folder has none. Another machine may have had the first.
static int64_t lowest_rank(const char *set)
{
	DIR *folder = opendir(set);
	int64_t lowest = -1;
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		char *end;
		bool fits = strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0;
		int64_t rank = fits ? strtoll(entry->d_name + strlen(PREFIX), &end, 10) : -1;
		if (rank >= 0 && rank < MAX_RANKS && !*end && (lowest < 0 || rank < lowest))
			lowest = rank;
	}
	if (folder)
		closedir(folder);
	return lowest;
}

static enum verdict verdict_of(const json_t *report)
{
	enum verdict verdict = VERDICT_UNKNOWN;
	verdict_parse(field_string(report, "verdict"), &verdict);
	return verdict;
}

static int64_t call_of(const json_t *report)
{
	return field_integer(json_array_get(field(report, "findings"), 0), "call", INT64_MAX);
}

static bool comes_first(const json_t *report, const json_t *than)
{
	if (verdict_of(report) != verdict_of(than))
		return verdict_of(report) < verdict_of(than);
	return call_of(report) < call_of(than);
}

static struct error *load_rank(const char *path, json_t **ret)
{
	struct stat status;
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
		return error_format("%s is a link, which a capture never holds", path);
	return capture_load_report(path, ret);
}

// The verdicts that must be allowed for this rank to pass.
static json_t *verdicts_found(const json_t *report)
{
	struct run_summary run = journal_summarise(report);
	run.found |= run.open || !run.sound ? 1U << VERDICT_UNKNOWN : 0;
	json_t *names = json_array();
	for (int i = 0; i < VERDICT_COUNT; i++)
		if (run.found & 1U << i)
			json_array_append_new(names, json_string(verdict_name((enum verdict)i)));
	return names;
}

struct error *ranks_load_report(const char *path, json_t **ret, char **folder_ret)
{
	int64_t first = is_capture(path) ? -1 : lowest_rank(path);
	auto_free char *folder = first < 0 ? xstrdup(path) : ranks_folder(path, first);
	auto_json json_t *chosen = NULL;
	TRY((first < 0 ? capture_load_report : load_rank)(folder, &chosen));
	// An earlier run may have left more.
	int64_t n_ranks = first < 0 ? 0 : MIN(field_integer(chosen, "world_size", 0), MAX_RANKS);
	auto_json json_t *ranks = json_array();
	bool all_read = true;
	int64_t n_earlier = 0;
	for (int64_t rank = 0; rank < n_ranks; rank++) {
		auto_free char *own = ranks_folder(path, rank);
		auto_json json_t *report = NULL;
		auto_error struct error *err = load_rank(own, &report);
		json_t *entry =
			json_pack("{s:I, s:s, s:o}", "rank", (json_int_t)rank, "verdict",
				  verdict_name(verdict_of(report)), "trouble",
				  json_text(err ? err->message
						: json_string_value(field(report, "trouble"))));
		fields_copy(entry, report, (const char *const[]){ "culprit", "seed", NULL });
		json_object_set_new(entry, "found", verdicts_found(report));
		n_earlier += is_earlier(own);
		json_array_append_new(ranks, entry);
		all_read &= !err;
		if (!err && comes_first(report, chosen)) {
			json_decref(chosen);
			chosen = take(report);
			free(folder);
			folder = take(own);
		}
	}
	if (n_ranks)
		json_object_set(chosen, "ranks", ranks);
	if (!all_read && verdict_of(chosen) > VERDICT_UNKNOWN)
		json_object_set_new(chosen, "trouble",
				    json_string("the captures of some ranks cannot be read"));
	else if (n_earlier && n_earlier < n_ranks)
		json_object_set_new(
			chosen, "trouble",
			json_string("some ranks recorded nothing, and their captures are"
				    " those of an earlier run"));
	*ret = take(chosen);
	*folder_ret = take(folder);
	return NULL;
}

struct error *ranks_choose(const char *path, char **ret)
{
	auto_json json_t *report = NULL;
	if (!is_capture(path))
		return ranks_load_report(path, &report, ret);
	*ret = xstrdup(path);
	return NULL;
}
