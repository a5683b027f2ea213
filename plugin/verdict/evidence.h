// What is known of each tensor of one pass, and the findings that rest on it.
//
// An op is its position in the Dynamo graph. A tensor is its position in the pass's list, and
// comes after everything that it was computed from. NOBODY stands for none of either.
#pragma once

#include "verdict/fault.h"
#include "verdict/trial.h"
#include "verdict/verdict.h"

#include <stdint.h>

enum {
	NOBODY = -1,
	MAX_SOURCES = 5,
};

enum evidence_kind {
	EVIDENCE_RESULT, // of an op
	EVIDENCE_READ,	 // a result again, as a later kernel read it
	EVIDENCE_OUTPUT, // as the script received it
};

enum standing {
	STANDING_CLEARED,
	STANDING_UNTRIED,
	STANDING_MISREAD,	// wrong as read, which says nothing until its reader is wrong too
	STANDING_AWAITS_BUFFER, // wrong in a tap, which a real buffer has yet to bear out
	STANDING_AWAITS_OUTPUT, // wrong in the lowered graph, which a pass may have rearranged
	STANDING_AT_FAULT,
};

// The difference from eager's result on the same inputs.
struct own_error {
	bool any;
	bool signs;	// some zeros or NaNs have the other sign
	bool can_carry; // the agent has kept it
	double max_abs;
	double max_ulp;
	// Root mean squares against float64.
	double compiled_rms;
	double eager_rms;
};

struct evidence {
	enum evidence_kind kind;
	int64_t op;
	int64_t order;	    // of its op's result in the eager run
	int64_t reader;	    // the op whose read showed it
	int64_t overwriter; // the op that a kernel does in place on it, as it is read
	int64_t random_op;
	int64_t launch;
	int64_t variable; // the same for taps that found their values in the same variables; or 0
	bool stored;
	bool view;
	bool selects; // a view of part of its base
	bool half;
	bool doubtful;	       // its inputs are not known exactly, so it cannot accuse
	bool unwrapped;	       // a tap of integers that its dtype cannot hold
	bool rewritten;	       // by a graph pass
	bool fills;	       // its ops are given an infinity as a number
	struct numbers inputs; // the tensors that it is replayed from
	struct numbers ops;    // the ops between those and it
	struct numbers hidden; // those of them, but the last, that survived and were not seen

	// Against eager's own run.
	int64_t out_of_tolerance;
	double excess;
	double max_abs;
	// The HOLDS_ bits of each side, and of the call's inputs that it is computed from.
	unsigned compiled_holds;
	unsigned eager_holds;
	unsigned given_holds;
	bool dtype_differs;
	bool strides_differ;
	bool not_finite;    // at some element, only one side is
	bool plainly_right; // an output that is within a few roundings, by its own scale

	struct own_error own;
	enum standing standing;
	enum stage stage;
	enum proof proof;
	bool drew_otherwise;
	bool draws_lost;      // eager could not be given the compiled draws
	bool unfinished;      // a replay that its trial needed could not be run
	bool has_alternative; // which gives its wrong values
	struct alternative alternative;
};

struct error_source {
	int64_t tensor;
	double effect; // the largest change that it alone makes to an output
	double excess; // the same, as a multiple of the tolerance
	bool signs;    // it is only the signs of its zeros and NaNs
	bool explains; // with it, eager comes nearer to the compiled outputs
};

struct diagnosis {
	enum verdict verdict;
	enum fault fault;
	enum stage stage;
	int64_t culprit; // an op
	int64_t tensor;
	int64_t other; // FAULT_READ: the read. FAULT_AMPLIFIED: its input that is furthest out
	bool folded;   // FAULT_READ: the culprit is a later op that shares the reader's index
	int64_t form;  // for the faults of forms.h
	struct error_source sources[MAX_SOURCES];
	size_t n_sources;
	size_t n_unmeasured; // possible sources whose effect was not measured
	bool skips_explain; // an eager run that rounds as the kernels do gives the compiled outputs
	double noise_floor; // negative if it was not measured
};

// A kernel gave wrong values, whether or not an op is accused of them.
static inline bool diagnosis_shows_fault(const struct diagnosis *diagnosis)
{
	return diagnosis->verdict == VERDICT_MISCOMPILE || diagnosis->fault == FAULT_UNPLACED;
}

// One that was not cleared.
struct doubted_step {
	int64_t op;
	enum proof proof; // PROOF_NONE if its trial broke off
};

struct evidence_list {
	struct evidence *items;
	size_t count;
	struct diagnosis *diagnoses;
	size_t n_diagnoses;
	LIST(struct doubted_step) doubted_steps;
};

void evidence_list_deinit(struct evidence_list *list);
// Takes over the evidence's lists, and returns its position.
int64_t evidence_list_add(struct evidence_list *list, const struct evidence *evidence);
// Returns NULL if the op already has a finding with that verdict. Borrowed until the next is added.
struct diagnosis *evidence_list_diagnose(struct evidence_list *list, enum verdict verdict,
					 enum fault fault, int64_t culprit, int64_t tensor);
// Sets `marks` for a tensor and everything that it was computed from; if `within_kernel`, only as
// far back as the nearest stored tensors.
void evidence_list_mark_ancestors(const struct evidence_list *list, int64_t tensor,
				  bool within_kernel, bool *marks);
// The first tensor out of tolerance, in the order of the eager run.
int64_t evidence_list_first_divergence(const struct evidence_list *list);
bool numbers_contain(const struct numbers *numbers, int64_t number);
