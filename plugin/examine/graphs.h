// What is known of the script's graphs: their ops, their kernels, and how their calls have fared.
#pragma once

#include "capture/capture.h"
#include "protocol/message.h"
#include "verdict/not_finite.h"

// The forward or the backward of one graph.
struct graph_phase {
	struct graph *graph;
	enum phase phase;
	struct history *history;
	struct code_message code; // zeroed until the agent has sent it
	struct arena *arena;	  // that holds `code`
	bool has_triton;
	int64_t recorded_call; // the latest that a CUDA graph recorded, and replayed; or 0
	int64_t replayed_call;
	struct call_message latest; // zeroed before its first call
	struct arena *latest_arena;
	struct map traced; // the outputs whose NaNs or infinities have been followed back
};

struct graph {
	int64_t number;
	struct op_origins ops;
	struct arena *arena; // that holds `ops`
	struct graph_phase phases[2];
	struct histories histories;
	struct not_finite_history not_finite;
	int64_t recipe_call; // the latest that has a recipe; or 0
};

struct graphs {
	struct capture *capture; // borrowed
	char *folder;		 // where the run began; paths below it are shown from there
	LIST(struct graph *) all;
	struct map unchecked;	  // what has been recorded as such
	bool has_open;		  // some of that is essential
	struct map python_faults; // the lines that differ from the user's own Python
	struct not_finite_history not_finite;
	struct ledger ledger;
	int64_t owing; // calls that only their comparison with Python can clear
	bool crashed;
	int64_t calls_listed;
	struct call_counts calls; // the others
};

// The caller then sets `capture`.
void graphs_init(struct graphs *graphs);
void graphs_deinit(struct graphs *graphs);

// Copies one of the user's files into the capture. Returns the part of `path` to show for it.
const char *graphs_add_source(struct graphs *graphs, const char *path);

// Returns whether no difference from the user's own Python has been found on that line yet.
bool graphs_take_python_fault(struct graphs *graphs, const struct place *place);

// These keep `arena`, which holds the message.
void graphs_add_graph(struct graphs *graphs, const struct graph_message *message,
		      struct arena *arena);
void graphs_add_code(struct graphs *graphs, struct graph_phase *phase,
		     const struct code_message *message, struct arena *arena);
void graphs_add_recipe(struct graphs *graphs, struct graph *graph,
		       const struct recipe_message *message);

// NULL if there is no such graph. An unknown phase gives the forward.
struct graph_phase *graphs_find(const struct graphs *graphs, struct call_key call);
// NULL if there is no such launch, or `phase` is NULL. The second gives the name of its kernel.
const struct code_launch *phase_launch(const struct graph_phase *phase, int64_t launch);
const char *phase_kernel(const struct graph_phase *phase, int64_t launch);
// What one did to the latest call, which is `call`.
enum cuda_graph phase_cuda_graph(const struct graph_phase *phase, int64_t call);

// The place of an op in a call; an op with no line of its own gets the call's. It borrows from
// `site`, and from the graph. The op's file is copied into the capture.
struct place graphs_place(struct graphs *graphs, struct call_site site, int64_t op);
// The same, in `arena`. The first is NULL for NOBODY.
const struct place *graphs_new_place(struct graphs *graphs, struct call_site site, int64_t op,
				     struct arena *arena);
struct places graphs_places(struct graphs *graphs, struct call_site site, struct numbers ops,
			    struct arena *arena);
