// The inside of a capture that is being written, shared by capture.c (its records and text files)
// and tensor_files.c (its tensor files).
#pragma once

#include "capture/capture.h"
#include "capture/journal.h"
#include "util/map.h"

#include <stdio.h>

// The kinds of record that come with a safetensors file.
enum file_kind {
	FILES_OF_TENSORS,
	FILES_OF_LAUNCHES,
	FILES_OF_INPUTS,
	FILES_OF_STORAGES,
	N_FILE_KINDS,
};

struct tensor_file {
	char *path; // NULL if there is none
	uint64_t bytes;
	enum importance importance;
};

struct capture {
	struct capture_options options;
	struct capture *first; // the script's, which owns the others
	struct capture *next;  // the next child's; or NULL
	int folder;	       // -1 once it is closed
	FILE *log;	       // NULL while an earlier capture is still in the folder
	struct journal *journal;
	struct error *error;
	bool failed;
	int64_t n_records;
	struct arena *arena;		  // for paths
	struct map sources;		  // the names shown of the source files
	LIST(struct source_file) waiting; // until there is a log: those to copy, by their own paths
	struct map claimed;		  // the paths that the journal lists as this run's

	struct json_t *draft; // its lines; NULL unless there is one
	size_t n_files_before_draft[N_FILE_KINDS];

	struct tensor_file *files[N_FILE_KINDS];
	size_t n_files[N_FILE_KINDS];
	uint64_t bytes[IMPORTANCE_NEVER];
	uint64_t reserved; // in the first: for the storages of them all
};

// `record` is a struct of that type.
void capture_record(struct capture *capture, enum record_kind kind, const struct type *type,
		    const void *record);
// Undoes capture_close(). False on failure.
bool capture_reopen(struct capture *child);
// Creates a file. `*path` is changed if a file of the user's has that name. NULL on failure.
FILE *capture_open_file(struct capture *capture, char **path);
// Closes a file that was `written` or not. A partial file is removed.
bool capture_close_file(struct capture *capture, const char *path, FILE *file, bool written);
// Removes the tensor files that were added since the draft began.
void tensor_files_drop_draft(struct capture *capture);
void tensor_files_deinit(struct capture *capture);
