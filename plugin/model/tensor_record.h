// What a report says of one tensor. docs/capture.md explains each field.
#pragma once

#include "model/place.h"

enum tensor_kind {
	TENSOR_RESULT, // of an op
	TENSOR_READ,   // a result again, as a later kernel read it
	TENSOR_OUTPUT, // as the script received it
	TENSOR_INNER,  // a value inside an op
};

enum held {
	HELD_BUFFER,
	HELD_FUSED,
};

// Why an op may round otherwise than eager.
enum cause {
	CAUSE_NONE,
	CAUSE_TF32,
	CAUSE_ATOMIC,
};

// The elements that rounding does not explain.
struct damage {
	int64_t elements;
	const char *where;
	const char *stride; // in words, if a wrong stride explains them
	struct numbers worst_at;
	// Its values, which may be NaN or infinite.
	double compiled;
	double eager;
	double float64;
};

struct float64_error {
	double max_abs;
	double rms;
	int64_t not_finite;
};

struct tensor_record {
	struct place place;
	enum tensor_kind kind;
	const char *value; // its node in the lowered graph
	bool trusted;
	const char *kernel;
	int64_t launch;
	enum held held;
	const struct place *read_by;
	const struct place *written_by;
	bool misread;

	const char *dtype;
	struct numbers shape;
	int64_t elements;
	int64_t seen; // the elements that were compared
	int64_t out_of_tolerance;
	int64_t nan_mismatches;
	int64_t inf_mismatches;
	int64_t zero_sign_mismatches;
	int64_t first_out_of_tolerance; // a flat index
	double max_abs;
	struct numbers max_abs_at;
	double max_rel;
	struct numbers max_rel_at;
	double max_ulp;
	struct numbers max_ulp_at;
	double rtol;
	double atol;
	const struct float64_error *compiled_vs_float64;
	const struct float64_error *eager_vs_float64;

	double own_error;
	enum cause cause;
	struct numbers input_tensors; // their ids
	struct texts input_names;
	const struct damage *damage;
	const char *why; // it was neither cleared nor accused

	int64_t id; // unset until it is in the capture
	const char *path;
};

// Where a tensor out of tolerance is said to diverge.
struct divergence {
	struct place place;
	// For a wrong read, which is placed on its reader.
	const struct place *reads;
	const struct place *written_by;
	int64_t tensor; // its id
};

extern const struct type tensor_kind_type, held_type, cause_type, damage_type, float64_error_type,
	tensor_record_type, divergence_type;

// It borrows from `tensor`.
struct divergence tensor_record_divergence(const struct tensor_record *tensor);
