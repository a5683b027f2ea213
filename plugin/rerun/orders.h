// What the rerun helper needs to run a saved launch again and stop at one element.
#pragma once

#include "process/helper.h"
#include "report/listing.h"

struct rerun_target {
	const char *capture;
	const struct report *report;
	const struct tensor_record *tensor; // one of the report's
	int64_t element;		    // flat, in its shape
};

// Fails, in words for the user, if the capture does not allow it. The orders live in `arena`, and
// borrow from the report and from `listing`.
struct error *orders_make(const struct rerun_target *target, const struct listing *listing,
			  struct arena *arena, struct rerun_orders *ret);
// Starts the helper that will ask for them, as helper_start() does.
struct error *orders_start_helper(struct helper *helper, struct interpreter interpreter);
