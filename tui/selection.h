// The op, tensor and element that the views look at.
#pragma once

#include "capture/mapped.h"
#include "model/report.h"

// A zeroed one is empty.
struct selection {
	const struct report *report;	    // holds the next two
	const struct place *place;	    // the op; NULL if there is none
	const struct tensor_record *tensor; // NULL if none was seen
	bool is_value;			    // one value of the op, not the whole op
	bool is_kernel;			    // the kernel's heading was chosen
	int64_t serial;			    // changes with the tensor

	bool opened;
	struct error *problem;
	struct mapped file;
	struct sides sides;
	int64_t element; // flat, in `sides`
};

void selection_deinit(struct selection *selection);
// `place` and `tensor` lie in `report`, and any may be NULL. The same tensor in a later report of
// the run stays open, at the same element.
void selection_set(struct selection *selection, const struct report *report,
		   const struct place *place, const struct tensor_record *tensor);
// Whether this is the selected op, in any report of the run.
bool selection_is_at(const struct selection *selection, const struct place *place);
// Maps the tensor's file, once, and starts at its worst element. Returns NULL, or why it has no
// elements to show.
const char *selection_open(struct selection *selection, const char *capture);
int64_t selection_worst(const struct selection *selection);
// "erf (line 18)", with the value or its reader where that matters. The caller frees it.
char *selection_in_words(const struct selection *selection);
