// A later call of a graph is compared with eager at its outputs, and examined only if need be.
#pragma once

#include "examine/graphs.h"

#include <sys/types.h>

// Says how closely to look at a call, and opens its entry in the ledger unless it is skipped.
// `chosen` says that --calls names it.
enum treatment later_treat_call(struct graphs *graphs, struct graph_phase *phase,
				const struct call_message *message, bool chosen);
// If the outputs agree, this closes the call's entry. The reply lives in `arena`.
struct check_reply later_check(struct graphs *graphs, struct graph_phase *phase, pid_t pid,
			       struct tolerance given, const struct check_message *message,
			       struct arena *arena);
void later_note_cuda_graph(struct graphs *graphs, struct graph_phase *phase,
			   const struct cuda_graph_message *message);
