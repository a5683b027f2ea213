// What is known of the script's graphs: their ops, their kernels, and which calls to examine.
#pragma once

#include "capture/capture.h"
#include "verdict/deviation.h"
#include "verdict/ledger.h"

// The forward or the backward of one graph.
struct phase {
	struct graph *graph;
	bool backward;
	json_t *launches;   // each with a name and a kind
	json_t *code;	    // the agent's message about it
	bool stale;	    // cached code that a fresh compile does not reproduce
	json_t *signatures; // the shapes examined so far, as keys
	json_t *outputs;    // by role and position, each output's place in `histories`
	struct deviation *histories;
	size_t n_histories;
	bool amplifies;	 // it has a finding for rounding
	int64_t repeats; // later calls that were examined and listed, and showed nothing new
	json_t *found;	 // the findings so far, as keys
	bool faulty;
	bool has_triton;
	int64_t recorded_call; // the latest that a CUDA graph recorded, and replayed; or 0
	int64_t replayed_call;
	const char *settled; // why later calls are not checked; or NULL
};

struct graph {
	int64_t number;
	json_t *ops;
	struct phase phases[2];
	bool random; // it draws other numbers than eager, so only an examination can compare it
	int64_t recipe_call; // the latest that has a recipe; or 0
};

struct graphs {
	struct capture *capture; // borrowed
	char *folder;		 // where the run began; paths below it are shown from there
	struct graph **items;
	size_t n_graphs;
	json_t *said; // what has been recorded as unchecked, as keys
	struct ledger ledger;
	bool crashed;
	int64_t calls_examined;
	int64_t calls_checked;	// at their outputs only
	int64_t calls_repeated; // examined with nothing new to show, and not listed
	int64_t calls_raising;	// as eager does
	int64_t calls_skipped;
	int64_t calls_replayed; // by a CUDA graph
};

void graphs_init(struct graphs *graphs, struct capture *capture);
void graphs_deinit(struct graphs *graphs);

// Copies one of the user's files into the capture. Returns the part of `path` to show for it.
const char *graphs_add_source(struct graphs *graphs, const char *path);

// These take the agent's messages of the same names.
void graphs_add_graph(struct graphs *graphs, const json_t *message);
void graphs_add_code(struct graphs *graphs, struct phase *phase, json_t *message);
void graphs_add_recipe(struct graphs *graphs, struct graph *graph, const json_t *message);
void graphs_note_cuda_graph(struct graphs *graphs, struct phase *phase, const json_t *message);
// "examine" for a call with new shapes; for a later one "check", "reexamine" or "skip".
const char *graphs_treat_call(struct graphs *graphs, struct phase *phase, const json_t *message);

// The phase that a message's "graph" and "backward" name, or NULL.
struct phase *graphs_find(const struct graphs *graphs, const json_t *message);
// What the agent said of the launch that a message names; or NULL.
const json_t *graphs_launch(const struct graphs *graphs, const json_t *launch);
const char *phase_name(const struct phase *phase);
// "recorded" or "replayed" if a CUDA graph did that to the latest call, which is `call`; else NULL.
const char *phase_cuda_graph(const struct phase *phase, int64_t call);
// For the output whose role and position a message gives. Borrowed until the next call.
struct deviation *phase_history(struct phase *phase, const json_t *output);
// NULL if there is no such launch.
const char *phase_kernel(const struct phase *phase, int64_t launch);

// A new object with an op's name, file, line and module. `call` is a message that names the call,
// and gives its place to an op that has none of its own.
json_t *graphs_place(struct graphs *graphs, const json_t *call, int64_t op);
// Records, once, that something was not checked. `place` is a message, and may be NULL.
void graphs_unchecked(struct graphs *graphs, const json_t *place, const char *what,
		       const char *why);

// The ledger's entry for the call that a message names; with no "call", for its graph.
void graphs_open(struct graphs *graphs, const json_t *call);
void graphs_close(struct graphs *graphs, const json_t *call);
// Records why results were not compared, which makes the run `unknown`. `place` is as above, and
// may have a "remedy".
void graphs_leave_open(struct graphs *graphs, const json_t *place, const char *what,
			const char *why);
// Does that for each entry that nobody has closed or explained.
void graphs_leave_all_open(struct graphs *graphs);
