// Finds where two traced runs of one call part: the user's own Python, and the compiled side.
//
// The two need not have the same ops, so they are matched by value. From a tensor that differs,
// the search goes back through tensors that the other run lacks, to the first of them. What the
// other run has too is never passed, so an op that was only fused or split is not found.
#pragma once

#include "tensor/tensor.h"
#include "verdict/evidence.h"

enum {
	SKETCH_SUMS = 256,
};

// Enough of a tensor to recognise it, and to tell how far it is from another.
struct sketch {
	const struct dtype *real;
	uint64_t form; // stands for its dtype, its shape, and where it is not finite
	uint64_t digest;
	double norm;
	// Each element is added to one of these, with a weight that its index decides.
	double sums[SKETCH_SUMS];
};

void sketch_init(struct sketch *sketch, const struct tensor *tensor);

struct step {
	const char *op; // "" for a tensor that no op was seen to make
	const char *scalars;
	int64_t line;		// any number that stands for one line of one file
	struct numbers parents; // earlier steps
	bool exact;		// the same inputs must give the same result in both runs
	bool in_hook;
	struct sketch sketch;
};

struct flow {
	LIST(struct step) steps;
	struct numbers exits; // what Python may have read
	int64_t end;	      // the step that gave the tensor that differs; or NOBODY
};

enum parting_kind {
	PARTING_UNCLEAR, // rounding, or something that was not seen, may have begun it
	PARTING_NONE,	 // each tensor that was followed is in both runs, bit for bit
	PARTING_CHANGED, // another op, or other operands
	PARTING_DROPPED,
	PARTING_ADDED,
	PARTING_HOOK, // only Python ran it
};

struct parting {
	enum parting_kind kind;
	// The first step of each run that the other lacks; or NOBODY.
	int64_t python;
	int64_t compiled;
	// The step to name: that of the compiled run, or else Python's.
	bool at_compiled;
	int64_t at;
};

// Another backend's steps have no lines, it may round as it likes, and it may compute unseen.
struct parting dataflow_part(const struct flow *python, const struct flow *compiled,
			     bool is_backend);
