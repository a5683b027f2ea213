// The processes of one run. Each has a report of its own, and a list ties those together.
#pragma once

#include "model/place.h"
#include "verdict/ledger.h"

enum {
	PROCESS_GRAVEST = -1, // in place of a process's number
	PROCESS_SCRIPT = 0,
};

struct verdicts {
	enum verdict *items;
	size_t count;
};

// One process's report, in brief.
struct process {
	int64_t id; // its number, which is its position in the list
	int64_t pid;
	const char *name;
	int64_t rank;
	enum verdict verdict;
	struct verdicts found; // what must be allowed for it to pass
	const struct place *culprit;
	const char *summary; // of its gravest finding, or of an entry that stayed open
	const char *trouble;
	int64_t status;
	int64_t signal;
	int64_t call; // of its gravest finding
	bool idle;    // it has no graph, no compared call and no finding
};

struct processes {
	struct process *items;
	size_t count;
};

extern const struct type process_type;

struct report;

// What must be allowed for a run to pass.
struct verdicts verdicts_found(struct run_summary run, struct arena *arena);

// It lives in `arena`. A process that is still `running` gets its verdict so far.
struct process process_of_report(const struct report *report, bool running, struct arena *arena);
// Whether a report should lead with `process`.
bool process_is_graver(const struct process *process, const struct process *than);
// `wanted`, unless that is PROCESS_GRAVEST.
int64_t processes_choose(struct processes all, int64_t wanted);
// The number of the process that a report is of.
int64_t report_process(const struct report *report);
// A new report: `own`, with a copy of the list, and with the way that the script ended.
struct report *report_among(const struct report *own, struct processes all);
