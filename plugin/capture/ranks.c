#include "capture/ranks.h"

#include "capture/children.h"
#include "capture/folder.h"
#include "util/clock.h"
#include "util/json.h"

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

static int64_t call_of(const struct report *report)
{
	const struct finding *gravest = list_at(report->findings, 0);
	return gravest && gravest->call.number >= 0 ? gravest->call.number : INT64_MAX;
}

static bool comes_first(const struct report *report, const struct report *than)
{
	if (report->verdict != than->verdict)
		return report->verdict < than->verdict;
	return call_of(report) < call_of(than);
}

static struct error *load_rank(const char *path, int64_t process, struct report **ret)
{
	TRY(folder_refuse_link(path));
	return children_load_report(path, process, ret);
}

// `report` is NULL if it could not be read, and then `err` says why.
static json_t *describe_rank(int64_t number, const struct report *report, const struct error *err)
{
	auto_arena struct arena *arena = arena_create(NULL);
	struct run_summary summary = report_summarise(report);
	struct rank rank = { number, VERDICT_UNKNOWN, .seed = -1,
			     .found = verdicts_found(summary, arena) };
	if (report) {
		rank.verdict = report->verdict;
		rank.culprit = report->culprit;
		rank.seed = report->run.seed;
	}
	rank.trouble = report ? report->run.trouble : err->message;
	return record_write(&rank_type, &rank);
}

static struct error *count_ranks(const char *folder, int64_t *ret)
{
	auto_report struct report *script = NULL;
	TRY(load_rank(folder, PROCESS_SCRIPT, &script));
	*ret = MIN(script->run.world_size, MAX_RANKS);
	return NULL;
}

struct error *ranks_load_report(const char *path, int64_t process, struct report **ret,
				char **folder_ret)
{
	int64_t first = is_capture(path) ? -1 : lowest_rank(path);
	if (first < 0) {
		TRY(children_load_report(path, process, ret));
		*folder_ret = xstrdup(path);
		return NULL;
	}
	auto_free char *folder = ranks_folder(path, first);
	// An earlier run may have left more.
	int64_t n_ranks = 0;
	TRY(count_ranks(folder, &n_ranks));
	// As JSON they outlive the reports, of which only the gravest is kept.
	auto_json json_t *ranks = json_array();
	auto_report struct report *chosen = NULL;
	bool all_read = true;
	int64_t n_earlier = 0;
	for (int64_t rank = 0; rank < n_ranks; rank++) {
		auto_free char *own = ranks_folder(path, rank);
		auto_report struct report *report = NULL;
		auto_error struct error *err = load_rank(own, PROCESS_GRAVEST, &report);
		json_array_append_new(ranks, describe_rank(rank, report, err));
		n_earlier += is_earlier(own);
		all_read &= !err;
		if (report && (!chosen || comes_first(report, chosen))) {
			report_release(chosen);
			chosen = take(report);
			free(folder);
			folder = take(own);
		}
	}
	if (!chosen || process != PROCESS_GRAVEST) {
		report_release(take(chosen));
		struct error *err = load_rank(folder, process, &chosen);
		if (!chosen)
			return err;
	}
	if (n_ranks > 0)
		TRY(record_read(LIST_OF(&rank_type), ranks, READ_STORED, chosen->arena,
				&chosen->ranks));
	if (!all_read && chosen->verdict > VERDICT_UNKNOWN)
		chosen->run.trouble = "the captures of some ranks cannot be read";
	else if (n_earlier && n_earlier < n_ranks)
		chosen->run.trouble = "some ranks recorded nothing, and their captures are those "
				      "of an earlier run";
	*ret = take(chosen);
	*folder_ret = take(folder);
	return NULL;
}

struct error *ranks_choose(const char *path, char **ret)
{
	auto_report struct report *report = NULL;
	if (!is_capture(path))
		return ranks_load_report(path, PROCESS_GRAVEST, &report, ret);
	*ret = xstrdup(path);
	return NULL;
}
