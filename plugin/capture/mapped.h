// Reads a capture's safetensors files where they lie, so that only the pages looked at are loaded.
#pragma once

#include "model/tensor_record.h"
#include "tensor/sides.h"

// A zeroed one is closed.
struct mapped {
	const char *bytes;
	size_t length;
	size_t start; // of the data, after the header
	struct json_t *header;
};

// `path` is as the report gives it.
struct error *mapped_init(struct mapped *file, const char *capture, const char *path);
void mapped_deinit(struct mapped *file);
// A view that borrows from `file`; a zeroed tensor if it has none of that name.
struct error *mapped_tensor(const struct mapped *file, const char *name, struct tensor *ret);
// Gives back the pages read so far. They are read again when they are needed.
void mapped_forget(const struct mapped *file);

// Opens a tensor's file. One of the report's `inputs` can be opened as a record with its path and
// dtype.
struct error *mapped_sides(struct mapped *file, const char *capture,
			   const struct tensor_record *record, struct sides *ret);
// Copies a file to a new one that only its owner can read.
struct error *mapped_export(const struct mapped *file, const char *path);
