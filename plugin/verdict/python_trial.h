// Decides whether a compiled call does what the user's own Python does, and which run to make next.
//
// Most calls need one run, uncompiled, which agrees with the script's own. Where it does not, the
// captured graphs run eagerly: if those agree with Python, the difference is the backend's. What
// still differs is accused only if it holds steady when all that may rightly vary is varied.
#pragma once

#include "tensor/tensor.h"
#include "util/list.h"

// How far apart two runs have left one item.
enum gap {
	GAP_NONE,
	GAP_ROUNDING, // a few roundings explain it
	GAP_SMALL,    // another order of summing does
	GAP_LARGE,
	GAP_GROSS, // or it is no matter of degree
};

enum gap gap_between_tensors(const struct tensor *one, const struct tensor *other);
// A Python float has usually been a float32.
enum gap gap_between_floats(double one, double other);

// The subject is what stands trial: the captured graphs, or another backend's code.
enum python_run {
	RUN_REAL,
	RUN_UNCOMPILED,
	RUN_CAPTURED,
	RUN_TRACED, // uncompiled; those below are held against it
	RUN_SUBJECT,
	RUN_AGAIN,	   // uncompiled, with other seeds
	RUN_SUBJECT_AGAIN, // likewise, and held against RUN_SUBJECT
	RUN_AS_COMPILING,  // uncompiled, but told that it is being compiled
	RUN_AFRESH,	   // captured again, with no graph reused
	RUN_IMPOSED,	   // uncompiled, but with a number of Dynamo's; held against RUN_SUBJECT
	RUN_NONE,
};

enum item_role {
	ITEM_RESULT,
	ITEM_STATE,
	ITEM_LAYOUT,
	ITEM_STRIDES,
	ITEM_DERIVATIVE,
	ITEM_GRADIENT,
	ITEM_DRAWS,
	ITEM_EXCEPTION,
};

// A zeroed one is alike in all runs.
struct item_gaps {
	enum item_role role;
	bool is_tensor;
	// The worst in each sort of run. RUN_REAL and RUN_CAPTURED are against RUN_UNCOMPILED.
	enum gap gaps[RUN_NONE];
	enum gap real_to_subject;
	bool real_lacks;
	enum gap primal_gap; // for a derivative: that of its tensor, in RUN_REAL
	int varied;	     // how many of RUN_AGAIN differed
};

enum chance {
	CHANCE_NONE,
	CHANCE_CLOCK,
	CHANCE_DRAWS,
};

struct python_trial {
	// Of the call. See `Compare` in the agent's protocol.py.
	bool has_real;
	bool covered;
	bool has_pieces;
	bool reuses;
	// From the accounts.
	LIST(struct item_gaps) items;
	enum chance chance;
	bool tracing_changed;
	bool has_exempt;
	bool breached; // a custom op broke its registration in RUN_CAPTURED, and the results differ
	bool misassigned; // a statement assigns another number in Python than as Dynamo traced it

	enum python_run run; // the latest
	bool of_backend;     // the subject is another backend's code
	int rounds;
};

void python_trial_begin(struct python_trial *trial);
// Once the gaps of the latest run are in.
void python_trial_advance(struct python_trial *trial);

enum item_standing {
	ITEM_AGREES,
	ITEM_VARIES,	   // it differs between two uncompiled runs too
	ITEM_ASKS,	   // it depends on whether it is being compiled
	ITEM_TRACING,	   // tracing ran the script's code, which changed something
	ITEM_EXEMPT,	   // it is state, and Dynamo was told to skip a function that may change it
	ITEM_UNREPRODUCED, // only the script's own call differs, or only the fork's
	ITEM_SUSPECT,	   // the subject has it wrong, unless rounding began that
	ITEM_FROZEN,	   // Python draws it anew, and the subject never does
	ITEM_DERIVATIVE_LOST // the script's is not the one that the captured graphs give
};

// Once the run is RUN_NONE.
enum item_standing python_trial_standing(const struct python_trial *trial,
					 const struct item_gaps *item);
// Whether a fresh capture gets right what the reused graphs get wrong.
bool python_trial_lacks_guard(const struct python_trial *trial, const struct item_gaps *item);
// Whether Python gives the subject's wrong item once it has Dynamo's number.
bool python_trial_blames_number(const struct python_trial *trial, const struct item_gaps *item);
