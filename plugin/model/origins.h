// What ties the lines of a graph's kernels to the user's ops. It is bulky, so it has a file of its
// own beside the report.
#pragma once

#include "util/record.h"

struct python_frame {
	const char *file;
	int64_t line;
	const char *function;
};

struct op_origin {
	const char *op;
	const char *module;
	const char *name;		 // of its node
	LIST(struct python_frame) stack; // the user's frames, the innermost last
	// Those of that frame. An op inside a stock module has none.
	const char *file;
	int64_t line;
};

// By op_index. A node that is no op is NULL.
struct op_origins {
	const struct op_origin **items;
	size_t count;
};

struct tap {
	int64_t line; // of the kernel's source, from 1: the tap goes after it
	const char *variable;
	int64_t slot;
	const char *value; // that the variable holds
	int64_t op;	   // whose value that is
	bool read;	   // it is held as `reader` read it, and not as it was computed
	int64_t reader;
	const char *text; // with "@" for its slot
};

struct taps {
	struct tap *items;
	size_t count;
};

// An argument that holds a value once the launch is over.
struct store {
	int64_t argument;
	const char *value;
	int64_t op;
};

struct launch_origins {
	int64_t line; // of its call in the wrapper
	struct texts argtypes;
	struct taps taps;
	LIST(struct store) stores;
};

struct origins {
	struct op_origins ops;
	struct json_t *options; // Inductor's settings for building a C++ kernel
	LIST(struct launch_origins) launches;
};

extern const struct type op_origin_type, tap_type, launch_origins_type, origins_type;

// NULL if that is no op.
static inline const struct op_origin *op_origin_at(struct op_origins ops, int64_t op)
{
	return (size_t)op < ops.count ? ops.items[op] : NULL;
}

// A load is tapped as the value that it fetches, but it is the reader's work.
static inline int64_t tap_worker(const struct tap *tap)
{
	return tap->read ? tap->reader : tap->op;
}
