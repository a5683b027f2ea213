// The trial of one compiled tensor: which replays to ask for, and what their results amount to.
//
// The caller loops: trial_next() names a replay, the caller measures it, and trial_take() hears the
// result. Nothing here touches a tensor.
//
// A large tensor has a trial for each of its slabs, which trial_add_slab() sums up. Once one slab
// is found wrong, the rest are only surveyed, to say which elements are.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a replay computes.
enum precision {
	PRECISION_EAGER,
	PRECISION_REDRAWN, // eager, with the compiled side's random draws
	PRECISION_FLOAT64,
	PRECISION_FLOAT32,     // with no rounding to float16 or bfloat16
	PRECISION_NOISY,       // float64, with one sample of rounding error put in
	PRECISION_LOWERED,     // the graph that Inductor lowered, run eagerly
	PRECISION_RESIDUAL,    // the compiled side's error without its rounding; see inaccuracy.h
	PRECISION_EMPTIED,     // a kernel's sum, with every term cut to zero
	PRECISION_ALTERNATIVE, // with one op gone wrong as a `struct alternative` says
	// These two are not measured.
	PRECISION_STEPS, // the agent puts the steps of the tensor's ops on trial
	PRECISION_GRAPH, // the whole graph in float64, for the report
};

// Which compiled tensors a replay starts from.
enum depth {
	DEPTH_SEEN,	// the nearest, whether tapped or stored
	DEPTH_STORED,	// the nearest in the real kernels' buffers
	DEPTH_INPUTS,	// the graph's inputs
	DEPTH_SUSPECTS, // the nearest that are stored, or are taps that were found wrong
};

enum {
	// A sample crosses a nearby step about half the time, so this many miss it once in 2^24.
	TRIAL_SAMPLES = 24,
	// Enough to confirm what another trial has already found.
	TRIAL_CONFIRMING_SAMPLES = 8,
	// The first residual is the plain one. The others have the folded constants moved.
	TRIAL_RESIDUALS = 5,
};

// What showed a fault that the error model allows.
enum proof {
	PROOF_NONE,
	PROOF_FLOAT64,	 // the lowered graph has it in float64 too
	PROOF_STEP,	 // one step of the op is wrong in the kernel's own arithmetic
	PROOF_EXACT_SUM, // a sum is wrong on terms that add up exactly in any order
};

struct replay {
	enum precision precision;
	enum depth depth;
	int64_t sample;
};

struct replay_result {
	bool failed; // the replay could not be run
	bool broken; // and no known limit is the reason
	// PRECISION_EAGER and PRECISION_REDRAWN: the elements that differ from it.
	// PRECISION_LOWERED and PRECISION_ALTERNATIVE: those of the unexplained that it does not
	// share. PRECISION_RESIDUAL: those of the inaccurate that keep their error. Otherwise:
	// those still unexplained.
	size_t remaining;
	bool draws_changed; // PRECISION_REDRAWN
	// PRECISION_FLOAT64
	bool inaccurate; // some element is much further from it than any of eager's
	double rms;	 // of the compiled tensor's distance
};

// A way for `op` to go wrong that would show only in a later op's result.
struct alternative {
	int64_t op;
	bool lost_write; // its write in place does not reach an argument; or else it has another
			 // number
};

struct alternatives {
	struct alternative *items;
	size_t count;
};

struct trial_facts {
	bool equals_eager;
	bool is_output;
	bool from_buffers;  // everything that it is replayed from is stored
	bool half;	    // float16 or bfloat16 is involved
	bool random;	    // it depends on draws that may not be the compiled side's
	bool other_run;	    // it is an output of a run that may have rounded otherwise than the one
			    // seen
	bool rewritten;	    // a graph pass had a hand in it
	bool is_step;	    // of an op, in the lowered graph
	bool has_residual;  // an experiment can be run on it
	enum proof of_step; // one of its ops has a step that was found wrong
	bool step_untried;  // or one whose trial broke off
	bool steps_wait;    // its ops' steps have not been tried, so those two are not known yet
	struct alternatives alternatives; // borrowed
	// Suspects upstream are waiting to be confirmed by this tensor.
	bool confirms_taps;
	bool confirms_rewrites;
};

enum trial_outcome {
	TRIAL_CLEARED,
	TRIAL_UNDECIDED,   // a replay failed
	TRIAL_OTHER_DRAWS, // it differs, and the compiled side's draws could not be followed
	TRIAL_WRONG,
};

enum trial_stage {
	TRIAL_OWN,	   // from its own inputs
	TRIAL_FROM_STORED, // a tap is not evidence enough: a value may be computed twice, unalike
	TRIAL_FROM_INPUTS, // for an output of another run, whose buffers were not seen
	TRIAL_STEPS,
	TRIAL_RESIDUAL,
	TRIAL_LOWERED,
	TRIAL_ALTERNATIVES, // whether it is an earlier op that went wrong
	TRIAL_CONFIRM_TAPS,
	TRIAL_WITH_SUSPECTS, // whether their errors, though slight, are in this buffer
	TRIAL_CONFIRM_REWRITES,
	TRIAL_OVER,
};

struct trial {
	struct trial_facts facts;
	enum trial_stage stage;
	struct replay next;
	size_t unexplained;
	bool surveys;
	// Against the latest replay in float64.
	bool inaccurate;
	double rms;

	// The results, once trial_next() has returned false.
	enum trial_outcome outcome;
	enum proof proof;
	bool unfinished; // a replay failed
	bool untested;	 // it is far less accurate than eager, and an experiment on that broke off
	const struct alternative *alternative; // that gives the wrong values; or NULL
	bool redrawn;			       // the compiled side drew other numbers than eager
	bool lowered_ran;		       // for TRIAL_WRONG: whether the next is known
	bool lowered_shares;		       // the lowered graph gives the same wrong values
	bool taps_confirmed;
	bool rewrites_confirmed;
};

void trial_init(struct trial *trial, const struct trial_facts *facts);
// Ends it undecided.
void trial_give_up(struct trial *trial);
bool trial_next(const struct trial *trial, struct replay *ret);
void trial_take(struct trial *trial, const struct replay_result *result);
// Adds an ended trial to `whole`, which is the same trial as trial_init() left it. If further slabs
// could add anything, begins `trial` again for the next, and returns true.
bool trial_add_slab(struct trial *whole, struct trial *trial);
// Whether this stage needs `replay_result.inaccurate`.
bool trial_weighs_accuracy(const struct trial *trial);
// Whether, in this stage, a finite element is wrong where eager overflows. A pass that moves the
// overflow hides a NaN that the user's program makes. Narrow floats are widened on purpose.
bool trial_demands_overflow(const struct trial *trial);
// Whether the first replay's difference is the op's own error. `repeats` says that the tensor is an
// output that a kernel was seen to write.
bool trial_measured_own_error(const struct trial *trial, bool repeats);
