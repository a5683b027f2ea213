// The variables of a stopped kernel: its loop indices and sizes, and the temporaries set so far.
#pragma once

#include "debugger/mi_parser.h"
#include "protocol/helper_messages.h"
#include "report/listing.h"
#include "tensor/dtype.h"

struct local {
	char *name;
	// The line that sets a temporary; NULL for a loop index or a size. Borrowed from the
	// listing.
	const struct listing_line *origin;
	// For a number or a vector of them; otherwise NULL.
	const struct dtype *dtype;
	bool is_mask; // a lane is true unless it is zero
	char *bytes;
	size_t lanes;
	char *text; // the debugger's own words, where there are no bytes
};

struct locals {
	struct local *items; // indices first, then temporaries in the order of their lines
	size_t count;
};

// From the reply to -stack-list-variables, once `line` has run. Values are left to the caller.
void locals_init(struct locals *locals, const struct mi_value *variables,
		 const struct listing *listing, size_t line);
// From what a probe in a Triton kernel copied out, with the values.
void locals_init_probed(struct locals *locals, const struct located_message *found,
			const struct listing *listing);
void locals_deinit(struct locals *locals);

// The op whose value a temporary holds, or -1. A load holds the value that it reads.
static inline int64_t local_op(const struct local *local)
{
	const struct tap *tap = local->origin->tap;
	return tap && tap->op >= 0 ? tap->op : local->origin->op;
}

// Its lanes, with runs shortened as in "8 (58 times)", and `lane` in brackets. The caller frees it.
char *local_in_words(const struct local *local, int64_t lane);
