// Explains outputs that are out of tolerance though no op before them is at fault.
//
// The caller loops: rounding_next() names an experiment, the agent runs it, and rounding_take()
// hears what it did to the outputs. Then rounding_find() adds the finding.
#pragma once

#include "verdict/evidence.h"

enum {
	// Each costs one eager run. The ops with the largest errors of their own are tried.
	ROUNDING_MAX_CANDIDATES = 24,
};

enum experiment_kind {
	EXPERIMENT_ERROR,     // one op errs as its kernel did
	EXPERIMENT_SIGNS,     // one op gives its zeros and NaNs the signs that its kernel did
	EXPERIMENT_UNROUNDED, // some ops skip their rounding to float16 or bfloat16
	EXPERIMENT_INPUTS,    // the inputs move by one unit in the last place
	EXPERIMENT_MENDED,    // see mending.h
};

struct experiment {
	enum experiment_kind kind;
	struct numbers tensors; // borrowed
};

struct effect {
	bool measured;
	// From eager's outputs to the experiment's.
	double max_abs;
	double excess;
	// The elements of the compiled outputs that are out of tolerance of the experiment's.
	int64_t still_out;
};

struct rounding {
	struct numbers outputs; // those to be explained
	bool *behind;		// for each tensor, whether it leads to one of them
	int64_t obstacle;	// a tensor behind them that was not cleared
	struct numbers unrounded;
	struct error_source *candidates;
	size_t n_candidates;
	size_t n_unmeasured;
	size_t n_done;
	bool skips_explain;
	double noise_floor;
};

// Call this once every trial is over.
void rounding_init(struct rounding *rounding, const struct evidence_list *list);
void rounding_deinit(struct rounding *rounding);
bool rounding_next(const struct rounding *rounding, const struct evidence_list *list,
		   struct experiment *ret);
void rounding_take(struct rounding *rounding, const struct evidence_list *list,
		   const struct effect *effect);
void rounding_find(struct rounding *rounding, struct evidence_list *list);

// The kernel kept a float16 or bfloat16 value wider than eager does, or rounded it once more.
bool evidence_skips_rounding(const struct evidence *evidence);
bool evidence_adds_rounding(const struct evidence *evidence);
bool evidence_is_less_accurate(const struct evidence *evidence);
