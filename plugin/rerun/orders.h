// What helpers/rerun.py needs to run a saved launch again and stop at one element.
#pragma once

#include "report/listing.h"

struct rerun_target {
	const char *capture;
	json_t *report;
	const json_t *tensor; // an entry of the report
	int64_t element;      // flat, in the entry's shape
};

// Fails, in words for the user, if the capture does not allow it.
struct error *orders_make(const struct rerun_target *target, const struct listing *listing,
			  json_t **ret);
