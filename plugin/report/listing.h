// The generated code of one launch, with the op and value that each line belongs to. This is the
// only C that reads a kernel's source. It cannot ask the agent, since a capture opens without one.
//
// Taps and stores say which variables and buffers hold which values. Any other line belongs to the
// first line that uses its result.
#pragma once

#include "model/origins.h"
#include "model/report.h"
#include "util/text.h"

struct listing_line {
	int64_t op;	       // its op_index, or -1
	const char *value;     // the value that it helps to compute, or NULL
	char *variable;	       // that it declares or assigns, or NULL
	const struct tap *tap; // on that variable, or NULL
};

// A zeroed one is empty.
struct listing {
	const char *name; // the kernel's
	enum kernel_kind kind;
	char *source;
	struct lines lines;
	struct listing_line *about;
	struct lines parameters; // their names
	// A library call has no source, so its listing is the wrapper; this is its line there, or
	// 0.
	size_t call_line;
	struct origins origins;		     // of the whole graph, if it is from a capture
	const struct launch_origins *launch; // NULL if they could not be read
	struct arena *arena;
};

// Reads it from a capture. It borrows from `report`. Deinit it even on failure.
struct error *listing_init(struct listing *listing, const char *capture,
			   const struct report *report, struct call_key call, int64_t launch);
// The same from memory. It borrows from `launch`, which may be NULL.
void listing_init_source(struct listing *listing, const char *source,
			 const struct launch_origins *launch);
void listing_deinit(struct listing *listing);

// Lines count from 1, and 0 stands for none.

// The last line up to `line`, in a block that is still open there, that declares or assigns a
// variable.
size_t listing_definition(const struct listing *listing, const char *variable, size_t line);
// The line that sets the first variable known to hold a value.
size_t listing_holder(const struct listing *listing, const char *value);
// The line where the kernel's own function begins.
size_t listing_entry(const struct listing *listing);
// The next line after `line` that uses a parameter. From 0, that is the first after its
// declaration.
size_t listing_next_use(const struct listing *listing, const char *parameter, size_t line);
// The op whose work a line is, or -1. For a load, that is the reader.
int64_t listing_worker(const struct listing *listing, size_t line);
