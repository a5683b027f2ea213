// The generated code of one launch, with the op and value that each line belongs to.
//
// Taps and stores say which variables and buffers hold which values. Any other line belongs to the
// first line that uses its result.
#pragma once

#include "util/error.h"
#include "util/json.h"
#include "util/text.h"

struct listing_line {
	int64_t op;	   // its op_index, or -1
	const char *value; // the value that it helps to compute, or NULL
	char *variable;	   // that it declares or assigns, or NULL
	// The tap on that variable, with its "value" and "op": as computed, or as "reader" read it.
	const json_t *tap;
};

// A zeroed one is empty.
struct listing {
	const char *name; // the kernel's
	const char *kind;
	char *source;
	struct lines lines;
	struct listing_line *about;
	// A library call has no source, so its listing is the wrapper; this is its line there, or
	// 0.
	size_t call_line;
	json_t *origins;      // of the whole graph
	const json_t *launch; // this launch's part of them
};

// `place` names a graph, a phase and a launch. The listing borrows from `report`.
struct error *listing_init(struct listing *listing, const char *capture, const json_t *report,
			   const json_t *place);
void listing_deinit(struct listing *listing);
// Fills in `about` from `lines` and `launch`. There is no I/O in this.
void listing_attribute(struct listing *listing);

// A new list of the names of the kernel's parameters.
json_t *listing_parameters(const struct listing *listing);
// An op's name, file, line and module; or NULL.
const json_t *listing_op(const struct listing *listing, int64_t op);
// The last line up to `line`, in a block that is still open there, that declares or assigns a
// variable; 0 if none does. Both count from 1.
size_t listing_definition(const struct listing *listing, const char *variable, size_t line);
// The line that sets the first variable known to hold a value; 0 if there is none.
size_t listing_holder(const struct listing *listing, const char *value);

// The entry of the report's "code" for a place's graph and phase, or NULL.
const json_t *report_code(const json_t *report, const json_t *place);
// The origins of such an entry, which the caller owns; NULL if they cannot be read.
json_t *listing_load_origins(const char *capture, const json_t *code);
