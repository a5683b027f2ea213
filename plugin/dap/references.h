// The variables that a client can open at one stop. Tensors are read only as they are opened.
#pragma once

#include "capture/mapped.h"
#include "dap/entry.h"
#include "dap/slice.h"
#include "util/json.h"

// A zeroed one is empty.
struct references {
	struct reference **items;
	size_t count;
	int64_t retired; // numbers that earlier stops used, so that a stale one is refused
	struct opened **files;
	size_t n_files;
};

// Forgets them all.
void references_clear(struct references *references);
// The sides of a report's entry, which last until then.
struct error *references_open(struct references *references, const char *capture,
			      struct entry entry, const struct sides **ret);

// Each of these makes a protocol Variable, which the caller owns.
json_t *variable_of_text(const char *name, const char *value);
// Consumes `children`, a list of Variables.
json_t *variable_of_list(struct references *references, const char *name, const char *value,
			 json_t *children);
json_t *variable_of_tensor(struct references *references, const char *capture, const char *name,
			   struct entry entry);
json_t *variable_of_side(struct references *references, const char *name, const struct slice *slice,
			 enum side side);
// Every side of a slice.
json_t *variable_of_slice(struct references *references, const char *name,
			  const struct slice *slice);

// The body of the response to "variables".
struct error *references_expand(struct references *references, const json_t *arguments,
				json_t **ret);
