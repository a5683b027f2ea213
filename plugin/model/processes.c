#include "model/processes.h"

#include "model/report.h"
#include "util/json.h"

// clang-format off
RECORD_TYPE(process,
	FIELD(process, id),
	NULLABLE(process, pid),
	NULLABLE(process, name),
	NULLABLE(process, rank),
	CHOICE(process, verdict, verdict, .required = true),
	FIELD_AS(process, found, "found", LIST_OF(&verdict_type)),
	NESTED(process, culprit, place),
	NULLABLE(process, call),
	NULLABLE(process, summary),
	NULLABLE(process, trouble),
	NULLABLE(process, status),
	NULLABLE(process, signal),
	FIELD(process, idle));
// clang-format on

struct verdicts verdicts_found(struct run_summary run, struct arena *arena)
{
	struct verdicts found;
	arena_list(arena, found, VERDICT_COUNT);
	for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++)
		if (ledger_found(run) & 1U << verdict)
			found.items[found.count++] = verdict;
	return found;
}

int64_t report_process(const struct report *report)
{
	return report && report->run.process > 0 ? report->run.process : PROCESS_SCRIPT;
}

static const char *first_open_entry(const struct report *report, struct arena *arena)
{
	foreach (note, report->unchecked)
		if (note->essential)
			return arena_printf(arena, "%s: %s.", note->what, note->why);
	return "";
}

static void copy(const struct type *type, const void *from, struct arena *arena, void *to)
{
	auto_json json_t *json = record_write(type, from);
	error_destroy(record_read(type, json, READ_STORED, arena, to));
}

struct process process_of_report(const struct report *report, bool running, struct arena *arena)
{
	const struct run *run = &report->run;
	struct run_summary summary = report_summarise_own(report);
	summary.sound |= running && !*run->trouble;
	const struct finding *gravest = list_at(report->findings, 0);
	enum verdict verdict = ledger_judge(summary, 0).verdict;
	if (gravest && gravest->verdict != verdict)
		gravest = NULL;
	struct process borrowed = {
		.id = report_process(report),
		.pid = run->pid,
		.name = run->name,
		.rank = run->rank,
		.verdict = verdict,
		.found = verdicts_found(summary, arena),
		.culprit = gravest ? gravest->culprit : NULL,
		.summary = gravest ? gravest->summary : first_open_entry(report, arena),
		.trouble = run->complete || running ? run->trouble
						    : "it has not ended, or diverge was killed",
		.status = run->script_status,
		.signal = run->script_signal,
		.call = gravest ? gravest->call.number : -1,
		.idle = !report->graphs.count && !report->findings.count &&
			run->calls.against_python <= 0,
	};
	struct process process = BLANK(process);
	copy(&process_type, &borrowed, arena, &process);
	return process;
}

bool process_is_graver(const struct process *process, const struct process *than)
{
	if (process->verdict != than->verdict)
		return process->verdict < than->verdict;
	if (process->idle != than->idle)
		return than->idle;
	// One with no call comes last.
	return (uint64_t)process->call < (uint64_t)than->call;
}

int64_t processes_choose(struct processes all, int64_t wanted)
{
	size_t gravest = PROCESS_SCRIPT;
	for (size_t i = 1; i < all.count; i++)
		if (process_is_graver(&all.items[i], &all.items[gravest]))
			gravest = i;
	return wanted == PROCESS_GRAVEST ? (int64_t)gravest : wanted;
}

struct report *report_among(const struct report *own, struct processes all)
{
	struct report *report = report_create(own->arena);
	struct arena *arena = report->arena;
	*report = *own;
	report->arena = arena;
	if (!all.count)
		return report;
	copy(LIST_OF(&process_type), &all, arena, &report->processes);
	report->run.script_status = all.items[PROCESS_SCRIPT].status;
	report->run.script_signal = all.items[PROCESS_SCRIPT].signal;
	return report;
}
