// Decides about the ops that are wrong in the lowered graph, where no output has plainly borne
// that out.
//
// A pass may move work from one op to another, which leaves both wrong and the outputs right. So
// the lowered graph runs in float64, as it is and with eager's ops in place of those suspects. They
// are at fault if that brings an output to where the captured graph has it.
#pragma once

#include "tensor/tensor.h"
#include "verdict/evidence.h"

// A zeroed one is empty.
struct mending {
	struct numbers suspects;
	struct numbers outputs; // those that they lead to
};

// Call this once every trial is over. Returns whether there is anything to decide.
bool mending_init(struct mending *mending, const struct evidence_list *list);
void mending_deinit(struct mending *mending);

enum mended {
	MENDED_UNDECIDED,
	MENDED_DIFFERENCE_GONE,
	MENDED_NO_DIFFERENCE, // there was none but the rounding of folded constants
};

// Takes one output of the three runs. A tensor may be zeroed. `narrow`: the output's dtype is.
enum mended mending_judge(const struct tensor *lowered, const struct tensor *mended,
			  const struct tensor *captured, bool narrow);
// Takes an item for each of `outputs`. A suspect is accused if a difference after it is gone, and
// cleared if there is none.
void mending_conclude(const struct mending *mending, struct evidence_list *list,
		      const enum mended *outputs);
