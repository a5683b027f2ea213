// The op, tensor and element that the views look at.
#pragma once

#include "capture/mapped.h"

// A zeroed one is empty.
struct selection {
	json_t *place;	// the op; NULL if there is none
	json_t *tensor; // NULL if none was seen
	bool is_value;	// one value of the op, not the whole op
	bool is_kernel; // the kernel's heading was chosen
	int64_t serial; // changes with the tensor

	bool opened;
	struct error *problem;
	struct mapped file;
	struct sides sides;
	int64_t element; // flat, in `sides`
};

void selection_deinit(struct selection *selection);
// Keeps references to both, which may be NULL.
void selection_set(struct selection *selection, const json_t *place, const json_t *tensor);
// Maps the tensor's file, once, and starts at its worst element. Returns NULL, or why it has no
// elements to show.
const char *selection_open(struct selection *selection, const char *capture);
int64_t selection_worst(const struct selection *selection);
// "erf (line 18)", with the value or its reader where that matters. The caller frees it.
char *selection_in_words(const struct selection *selection, const json_t *report);
