// The contents of report.json. docs/capture.md explains each field.
#pragma once

#include "model/files.h"
#include "model/finding.h"
#include "model/processes.h"
#include "verdict/ledger.h"

enum {
	CAPTURE_FORMAT = 2,
};

// What a CUDA graph did to the script's own call.
enum cuda_graph {
	CUDA_GRAPH_NONE,
	CUDA_GRAPH_RECORDED,
	CUDA_GRAPH_REPLAYED,
};

// An examined call.
struct call {
	int64_t id;
	struct call_key key;
	const char *file; // where the script made it
	int64_t line;
	struct occasion occasion;
	int64_t launches;
	int64_t marker_stops;
	int64_t kernel_stops;
	enum cuda_graph cuda_graph;

	// The rest is known once it is finished.
	struct places ops;
	int64_t ops_checked;
	int64_t twins;
	int64_t twins_spared;
	bool faithful;
	bool reproduced;
	int64_t values;
	int64_t values_seen;
};

static inline bool call_is_finished(const struct call *call)
{
	return call->ops.items != NULL;
}

// It is known only where there is a finding.
struct machine {
	const char *processor;
	const char *compiler;
	const char *gpu;
	const char *triton;
	const char *torch_build;
	const char *system;
};

// The calls that are not listed.
struct call_counts {
	int64_t checked_at_outputs;
	int64_t examined_again; // with nothing new to show
	int64_t raising;	// as eager does
	int64_t skipped;
	int64_t replayed;	// by a CUDA graph
	int64_t against_python; // outermost calls, listed or not
};

// What is said of one process's run as a whole.
struct run {
	const char *diverge;
	bool complete;
	const char *script;
	bool is_module;
	struct texts arguments;
	int64_t seed;
	const char *debugger;
	const char *python;
	const char *python_version;
	const char *folder;
	int64_t rank;
	int64_t world_size;
	int64_t process; // from 1, for a child of the script's
	int64_t pid;
	const char *name; // that multiprocessing gave it
	const char *torch;
	bool virtual_gpu;
	struct machine machine;
	bool dump_limit_reached;

	// How it ended.
	const char *output;
	const struct source_line *stopped_at;
	const char *trouble;
	int64_t script_status;
	int64_t script_signal;
	struct call_counts calls;
};

// One capture of a distributed run's set.
struct rank {
	int64_t rank;
	enum verdict verdict;
	const char *trouble;
	const struct place *culprit;
	int64_t seed;
	struct verdicts found; // what must be allowed for it to pass
};

struct tensor_records {
	struct tensor_record *items;
	size_t count;
};

struct report {
	int64_t format;
	enum verdict verdict; // of this process. On disk it covers all of `processes`.
	bool faithful;
	const struct divergence *first_divergence;
	const struct place *culprit;
	struct sources sources;
	struct run run;
	LIST(struct finding) findings; // the gravest first
	LIST(struct unchecked) unchecked;
	LIST(struct not_finite) not_finite; // in the order that they came
	LIST(struct source_file) files;
	LIST(struct graph_file) graphs;
	LIST(struct graph_code) code;
	LIST(struct call) calls;
	struct tensor_records tensors;
	LIST(struct saved_launch) saved_launches;
	LIST(struct saved_input) inputs;
	LIST(struct saved_recipe) recipes;
	LIST(struct saved_storage) storages;
	struct tensor_records inner_values;
	struct processes
		processes; // of the whole run; none if the script had no child that compiled
	LIST(struct rank) ranks;

	struct arena *arena;	 // holds all of this
	struct json_t *document; // that it was read from, with any fields of a later release
};

extern const struct type cuda_graph_type, call_type, machine_type, run_type, rank_type, report_type;

// An empty one, in an arena of its own that holds `parent`. `parent` may be NULL.
struct report *report_create(struct arena *parent);
// A report is shared, and is freed with its last holder. Both accept NULL.
const struct report *report_hold(const struct report *report);
void report_release(const struct report *report);

static inline void report_release_pointer(const void *pointer)
{
	report_release(*(const struct report *const *)pointer);
}

#define auto_report __attribute__((cleanup(report_release_pointer)))

// Among `tensors`, by its id; or NULL.
const struct tensor_record *report_tensor(const struct report *report, int64_t id);
// For a call's graph and phase; or NULL.
const struct graph_code *report_code(const struct report *report, struct call_key call);

// What ledger_judge() needs to know of its own process.
struct run_summary report_summarise_own(const struct report *report);
// The same, with all its `processes` and `ranks`. NULL is a run that never began.
struct run_summary report_summarise(const struct report *report);
// `trouble` may have come too late for the report, which may be NULL. `allowed` is as for
// ledger_judge().
enum exit_status report_exit_status(const struct report *report, bool trouble, unsigned allowed);
