// The inside of a capture that is being written, shared by capture.c (its records and text files)
// and shelves.c (its tensor files).
#pragma once

#include "capture/capture.h"

#include <stdio.h>

// The kinds of record that come with a safetensors file.
enum shelf {
	SHELF_TENSORS,
	SHELF_LAUNCHES,
	SHELF_INPUTS,
	SHELF_STORAGES,
	N_SHELVES,
};

struct tensor_file {
	char *path; // NULL if there is none
	uint64_t bytes;
	enum importance importance;
};

struct capture {
	struct capture_options options;
	int folder;
	FILE *log; // NULL while an earlier capture is still in the folder
	struct journal *journal;
	struct error *error;
	bool failed;
	int64_t n_records;
	json_t *run;	  // the records so far, until there is a log
	json_t *sources;  // by the name shown, the path of each source file; true once it is copied
	size_t n_sources; // that have been copied
	json_t *claimed;  // the paths that the journal lists as this run's, as keys

	json_t *draft; // its records, each a kind and a body; NULL unless there is one
	size_t n_files_before_draft[N_SHELVES];

	struct tensor_file *files[N_SHELVES];
	size_t n_files[N_SHELVES];
	uint64_t bytes[IMPORTANCE_NEVER];
	uint64_t reserved; // for storages
	bool full;
};

// Creates a file. `*path` is changed if a file of the user's has that name. NULL on failure.
FILE *capture_open_file(struct capture *capture, char **path);
// Closes a file that was `written` or not. A partial file is removed.
bool capture_close_file(struct capture *capture, const char *path, FILE *file, bool written);
// Removes the tensor files that were added since the draft began.
void shelves_drop_draft(struct capture *capture);
void shelves_deinit(struct capture *capture);
