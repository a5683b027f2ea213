// A comparison with Python, as python_call.c gathers it and python_finding.c concludes it.
#pragma once

#include "examine/python_call.h"
#include "verdict/dataflow.h"

struct account {
	struct account_message message;
	struct map positions;	// of its items, by path
	struct numbers digests; // of its items, in order
};

struct traced_run {
	struct flow flow;
	LIST(struct step_message) messages; // for each step
};

struct python_call {
	struct graphs *graphs;
	struct compare_message compare;
	LIST(struct arena *) arenas; // of the messages
	struct arena *arena;
	struct python_trial trial;
	struct map numbers;	  // for each path, its position in the trial's items
	LIST(const char *) paths; // and the other way
	struct map lines;	  // a number for each line
	struct account accounts[RUN_NONE];
	struct traced_run python;
	struct traced_run subject;
	struct misassignment number;
	bool by_digest;	       // the tensors of the uncompiled run are gone
	struct error *failure; // to read a tensor
};

// NULL if that run left it as it was.
const struct item *python_call_item(const struct python_call *call, enum python_run run,
				    const char *path);
bool python_call_has_raised(const struct python_call *call, enum python_run run);
// A tensor's dtype, shape and first elements, or any other item's words; in the call's arena.
const char *python_call_item_in_words(const struct python_call *call, enum python_run run,
				      const char *path);
// Records what the trial has found, and says how the comparison ends.
struct account_reply python_call_conclude(struct python_call *call);
