// Finds the op at which an output's NaN or infinity begins, and says which of those are news.
//
// One that reaches no output does not count. Nor does an infinity that the program asks for, as in
// a mask, or hands in.
#pragma once

#include "verdict/evidence.h"

// What tells one such event from another.
struct not_finite_kind {
	bool nan;	// and not an infinity
	bool one_sided; // only the compiled side has it, or only eager
	bool forward;
};

// The kinds that have been reported. A zeroed one is empty.
struct not_finite_history {
	unsigned kinds;
};

// False if one that is as grave in every way has been reported. So a NaN in a loss is news after
// one in a gradient, which a gradient scaler expects, and not the other way round.
bool not_finite_is_news(struct not_finite_history history, struct not_finite_kind kind);
void not_finite_remember(struct not_finite_history *history, struct not_finite_kind kind);

struct not_finite_trace {
	struct not_finite_kind kind;
	bool compiled; // which sides of the output have it
	bool eager;
	int64_t origin;	  // the first tensor that has it
	bool given;	  // an input of the call has it already
	int64_t infinity; // for a NaN that is made from an infinity, where that begins; or NOBODY
};

// Gives the gravest that is news among a pass's outputs, and the earliest of those.
bool not_finite_find(const struct evidence_list *list, struct not_finite_history history,
		     bool forward, struct not_finite_trace *ret);
// Whether a tensor has a NaN or an infinity that none of the tensors before it explains.
bool not_finite_may_begin(const struct evidence_list *list, int64_t tensor);
