// One compiled tensor that the agent shows, measured against its references.
#pragma once

#include "process/options.h"
#include "tensor/compare.h"

#include <sys/types.h>

struct observation {
	json_t *message;
	struct tensor compiled;
	struct tensor eager;
	struct tensor float64; // these three may be zeroed
	struct tensor seen;
	struct tensor written;		// the same value as it was first seen
	struct compare_options options; // points into this structure
	bool comparable;		// the two sides have one shape
	struct comparison against_eager;
};

struct tolerance tolerance_for(const struct session_options *options, const struct dtype *dtype);

// Reads the tensors of a "tensor" message. Deinit the sighting even on failure.
struct error *observation_init(struct observation *observation, json_t *message, pid_t pid,
			    const struct session_options *options);
void observation_deinit(struct observation *observation);

// Adds its shape and statistics to an entry of report.json's "tensors".
void observation_describe(const struct observation *observation, json_t *entry);
// Records the entry, with its file if there is room. Returns its id.
int64_t observation_store(const struct observation *observation, json_t *entry, struct capture *capture,
		       enum importance importance);

// How far a comparison is out of tolerance, as a multiple of it. Infinite for a NaN or infinity.
double comparison_excess(const struct comparison *comparison);
// A flat index as one index for each dimension; null for -1.
json_t *index_to_json(const struct tensor *tensor, int64_t index);
