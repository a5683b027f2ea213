#include "capture/children.h"

#include "capture/folder.h"
#include "capture/load.h"

static char *folder_of(const char *path, int64_t process)
{
	return process == PROCESS_SCRIPT
		       ? xstrdup(path)
		       : xasprintf("%s/" FOLDER_PROCESS, path, (long long)process);
}

char *children_folder(const char *path, const struct report *report)
{
	// A child's capture can be opened by itself.
	return folder_of(path, report && report->processes.count ? report_process(report)
								 : PROCESS_SCRIPT);
}

// One that cannot be read is an empty report that says why.
static struct report *load_child(const char *path, const struct process *listed, int64_t number)
{
	auto_free char *folder = folder_of(path, number);
	struct report *report = NULL;
	auto_error struct error *err = folder_refuse_link(folder);
	if (!err)
		err = capture_load_report(folder, &report);
	if (!err && report->run.process != number) {
		err = error_format("%s is the capture of another process", folder);
		report_release(report);
	}
	if (!err)
		return report;
	report = report_create(NULL);
	report->format = CAPTURE_FORMAT;
	report->verdict = VERDICT_UNKNOWN;
	report->run.complete = true;
	report->run.process = number;
	report->run.pid = listed->pid;
	report->run.rank = listed->rank;
	report->run.name = arena_text(report->arena, listed->name);
	report->run.trouble = arena_text(report->arena, err->message);
	return report;
}

static struct error *check_number(const char *path, struct processes all, int64_t wanted)
{
	if (wanted <= PROCESS_SCRIPT || (size_t)wanted < all.count)
		return NULL;
	return error_format("%s has no process %lld; its last is %zu", path, (long long)wanted,
			    all.count ? all.count - 1 : 0);
}

struct error *children_load_report(const char *path, int64_t wanted, struct report **ret)
{
	auto_report struct report *script = NULL;
	TRY(capture_load_report(path, &script));
	struct processes listed = script->processes;
	TRY(check_number(path, listed, wanted));
	if (!listed.count) {
		*ret = take(script);
		return NULL;
	}
	script->run.process = -1;
	auto_arena struct arena *arena = arena_create(NULL);
	struct processes all;
	arena_list(arena, all, listed.count);
	all.items[all.count++] = process_of_report(script, false, arena);
	auto_report const struct report *chosen = report_hold(script);
	for (int64_t number = 1; (size_t)number < listed.count; number++) {
		auto_report struct report *child = load_child(path, &listed.items[number], number);
		all.items[all.count++] = process_of_report(child, false, arena);
		if (wanted == PROCESS_GRAVEST
			    ? process_is_graver(&all.items[number],
						&all.items[report_process(chosen)])
			    : wanted == number) {
			report_release(chosen);
			chosen = take(child);
		}
	}
	*ret = report_among(chosen, all);
	return NULL;
}

struct error *children_load_other(const char *path, struct processes all, int64_t wanted,
				  struct report **ret)
{
	auto_report struct report *own = NULL;
	TRY(check_number(path, all, wanted));
	if (wanted == PROCESS_SCRIPT) {
		TRY(capture_load_report(path, &own));
		own->run.process = -1;
	} else {
		own = load_child(path, &all.items[wanted], wanted);
	}
	*ret = report_among(own, all);
	return NULL;
}
