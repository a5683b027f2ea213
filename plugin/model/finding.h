// What a report accuses or explains, and what it left unchecked. docs/capture.md explains each
// field.
#pragma once

#include "model/difference.h"
#include "model/tensor_record.h"
#include "verdict/concern.h"
#include "verdict/fault.h"
#include "verdict/trial.h"
#include "verdict/verdict.h"

// How a kernel rounds a float16 or bfloat16 value, beside eager.
enum narrowing {
	NARROWING_SAME,
	NARROWING_SKIPPED,
	NARROWING_ADDED,
};

// An op whose own error reaches an output.
struct source {
	struct place place;
	double effect;
	double own_error;
	enum narrowing rounding;
	bool less_accurate;
	double compiled_rms;
	double eager_rms;
	enum cause cause;
	int64_t unseen_ops;
};

struct sources {
	struct source *items;
	size_t count;
};

struct places {
	struct place *items;
	size_t count;
};

struct wrong_read {
	struct place place; // of the value that was read
	const struct place *read_by;
	const struct place *written_by;
	const struct damage *damage;
	bool folded;
	bool overwritten; // by the culprit, in the kernel that reads it
};

// A name or a number in words, or else a list of sizes, or else `none`.
struct form_value {
	const char *text; // may be NULL
	struct numbers sizes;
	bool none;
};

struct wrong_form {
	const char *role; // "input" or "output"
	int64_t position;
	struct form_value compiled;
	struct form_value eager;
};

// One of the autotuner's candidates for a kernel.
struct configuration {
	const char *settings;
	bool chosen;
	bool wrong;
};

struct configurations {
	struct configuration *items;
	size_t count;
};

// An output that is read as logits.
struct logits {
	struct place place;
	int64_t classes;
	int64_t positions;
	int64_t top1_agrees; // at so many of those
};

// The members that do not belong to its fault are unset.
struct finding {
	enum verdict verdict;
	enum fault fault;
	enum stage stage;
	enum proof proof;
	const struct place *culprit;
	const struct divergence *first_divergence;
	struct sources sources;
	double float64_ratio;
	struct call_key call;
	struct occasion occasion;
	const char *kernel;
	const struct damage *damage;
	double own_error;
	int64_t tensor; // its id
	struct places ops;
	const char *summary;
	struct texts evidence;

	const struct wrong_read *read;
	const struct wrong_form *form;
	const char *stray;		      // a sentence, if its kernel also goes out of bounds
	struct configurations configurations; // of its kernel, if they were tried

	// FAULT_AMPLIFIED
	double difference_in;
	double difference_out;
	double gain;
	double noise_floor;
	int64_t sources_unmeasured;
	enum concern concern;
	double output_difference;
	double output_share;
	const struct logits *logits;

	// FAULT_UNEXPLAINED and FAULT_DRAWS: the tensor's place. FAULT_EXCEPTION: the call's.
	const struct place *at;
	const char *why;
	const char *exception;
	bool compiling;

	// FAULT_CAPTURED: what each side has, in words. --check-dynamo gives no `difference`.
	const char *captured;
	const char *uncompiled;
	const struct difference *difference;

	const struct breach *breach; // FAULT_REGISTRATION

	// The faults of a whole kernel.
	int64_t launch;
	int64_t kernel_line;
	const char *kernel_text;
	bool inputs_saved;
};

struct unchecked {
	const char *what;
	const char *why;
	bool essential; // results went uncompared, so it is an open entry of the ledger
	const char *remedy;
	struct place place;
	struct occasion occasion;
};

// The first NaN or infinity in the results of a call. It has no bearing on the verdict.
struct not_finite {
	bool nan; // and not an infinity
	bool compiled;
	bool eager;
	struct place place; // of the op whose result first has it
	struct occasion occasion;
	int64_t unseen_ops;	      // before that one, any of which may have made it
	int64_t tensor;		      // its id
	const char *input;	      // of the call, if that has it already
	const struct place *infinity; // that a NaN is made from
};

extern const struct type source_type, finding_type, unchecked_type, not_finite_type;
