// What the calls so far have shown of a graph's forward or backward, and so how closely the next
// one is looked at.
#pragma once

#include "util/map.h"
#include "verdict/concern.h"
#include "verdict/deviation.h"
#include "verdict/evidence.h"

enum treatment {
	TREATMENT_EXAMINE,
	TREATMENT_CHECK,     // at its outputs first
	TREATMENT_REEXAMINE, // only an examination can compare it, but it may not be listed
	TREATMENT_WATCH,     // it has a fault, so only a first NaN or infinity would be news
	TREATMENT_SKIP,
};

struct output_history {
	struct deviation worst;
	double examined; // the greatest `scaled` in a call that was examined
};

// A zeroed one is empty.
struct history {
	struct map signatures; // the shapes examined so far
	struct map outputs;    // for each output, its position in `deviations`
	LIST(struct output_history) deviations;
	struct map reported; // the findings so far
	int64_t repeats;     // later calls that were examined, and showed nothing new
	bool faulty;
	bool breached;	// a custom op in it breaks its registration
	bool amplifies; // it has a finding for rounding
	// The worst that such a finding has said.
	enum concern concern;
	double share;
};

// The two phases of a graph.
struct histories {
	struct history forward;
	struct history backward;
	bool random; // it draws other numbers than eager
};

void histories_deinit(struct histories *graph);

// `phase` is one of `graph`'s, here and below. `signature` stands for the call's shapes.
enum treatment history_treat_call(const struct histories *graph, struct history *phase,
				  const char *signature);
// Whether the examination of a later call is listed even if it shows nothing new.
bool history_lists_repeat(const struct histories *graph, const struct history *phase);
// Whether differences that no op is at fault for are put down to rounding.
bool history_allows_rounding(const struct histories *graph, const struct history *phase);
// Returns whether it is news, and so becomes a finding.
bool history_take_diagnosis(struct histories *graph, struct history *phase,
			    const struct diagnosis *diagnosis);
// For a diagnosis of rounding: whether it matters much more than those before it, and so is news.
bool history_take_concern(struct history *phase, enum concern concern, double share);
// The same, for a kernel that goes out of bounds or has a wrong configuration, for an exception,
// and for a custom op that breaks its registration.
bool history_take_out_of_bounds(struct history *phase, const char *kernel);
bool history_take_configuration(struct history *phase, const char *kernel);
bool history_take_exception(struct history *phase);
bool history_take_breach(struct history *phase, const char *op);

// An output is named by any two numbers that tell it from the others.
struct output_name {
	int64_t role;
	int64_t position;
};

// Takes how far an output that has been tried is from eager's, and remembers that if it is
// rounding.
void history_take_output(struct history *phase, struct output_name output,
			 struct evidence *evidence, const struct deviation *deviation);
// Judges an output of a later call. `float64` is NULL unless that was asked for. Unless the call
// needs examining anyway, this also gives the output's HOLDS_ bits.
enum later_step history_judge_output(struct history *phase, struct output_name output,
				     const struct tensor *compiled, const struct tensor *eager,
				     const struct tensor *float64,
				     const struct compare_options *how, unsigned *holds_ret);
