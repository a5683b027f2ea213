// The configurations among which the autotuner chose for one launch, and which of them are wrong.
//
// Those that write the same bits are a group, and are tried once. Each of its tensors is tried from
// the kernel's own inputs, so that no tensor of another group vouches for it.
#pragma once

#include "verdict/evidence.h"
#include "verdict/trial.h"

struct candidate_group {
	bool chosen;		// it has the configuration that the script's own call used
	bool wrong;		// in a buffer
	bool undecided;		// the trial of a buffer could not be finished
	struct numbers cleared; // the ops whose results were right

	// The earliest wrong tensor, in a buffer or a tap.
	bool has_first;
	int64_t first_order;
	int64_t first_op;
	struct numbers first_hidden; // the ops that were replayed with it
};

struct candidate_tensor {
	int64_t op;
	int64_t order;
	bool stored;
	struct numbers hidden;
	enum trial_outcome outcome;
};

void candidate_group_deinit(struct candidate_group *group);
// Returns whether the tensor is now the group's earliest wrong one.
bool candidate_group_take(struct candidate_group *group, const struct candidate_tensor *tensor);
// The op at fault in a wrong group; NOBODY if one before it was not seen to be right.
int64_t candidate_group_culprit(const struct candidate_group *group);
