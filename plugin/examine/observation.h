// One compiled tensor that the agent shows, measured against its references.
#pragma once

#include "capture/capture.h"
#include "protocol/message.h"
#include "verdict/tolerance.h"

#include <sys/types.h>

struct observation {
	// Its `origin`, `result` and `region` are never NULL here.
	struct tensor_message facts;
	struct arena *arena; // that holds them
	// Large ones are far.
	struct tensor compiled;
	struct tensor eager;
	struct tensor float64; // these three may be zeroed
	struct tensor seen;
	struct tensor written;		// the same value as it was first seen
	struct compare_options options; // points into this structure
	bool comparable;		// the two sides have one shape
	struct comparison against_eager;
};

// Reads the tensors of a "tensor" message. Deinit the observation even on failure.
struct error *observation_init(struct observation *observation, const struct message *message,
			       pid_t pid, struct tolerance given);
void observation_deinit(struct observation *observation);

// Fills in a record's dtype, shape and statistics, in `arena`.
void observation_describe(const struct observation *observation, struct tensor_record *record,
			  struct arena *arena);
// Adds the tensor in float64, if the agent could give it, to both.
void observation_add_float64(struct observation *observation, pid_t pid, uint64_t address,
			     struct tensor_record *record, struct arena *arena);
// Gives the record an id and adds it to the capture, with its file if there is room.
void observation_store(const struct observation *observation, struct tensor_record *record,
		       struct capture *capture, enum importance importance);

// A flat index as one index for each dimension, in `arena`; unset for -1.
struct numbers indices_of(const struct tensor *tensor, int64_t index, struct arena *arena);
