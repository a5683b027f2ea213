// The records that name a capture's files. A path is unset where its file was not kept.
#pragma once

#include "model/place.h"

#define FOLDER_REMEDIES "remedies"

// The folders that a path may lie in. It ends in NULL.
extern const char *const capture_folders[];
// Whether a path has the form of one inside a capture.
bool path_is_in_capture(const char *path);

// A path, which is refused if it does not have that form.
extern const struct type path_type;
#define PATH(tag, member, ...)                                                                     \
	FIELD_AS(tag, member, #member, _Generic(MEMBER(tag, member), const char *: &path_type),    \
		 __VA_ARGS__)

// The copy of one of the user's files.
struct source_file {
	const char *file; // as places name it
	const char *path;
};

// A graph as Dynamo captured it.
struct graph_file {
	int64_t graph;
	const char *path;
};

enum kernel_kind {
	KERNEL_OTHER,
	KERNEL_CPP,
	KERNEL_TRITON,
	KERNEL_LIBRARY,
	KERNEL_SUBGRAPH,
};

// The kernel of one launch.
struct kernel_file {
	const char *name;
	enum kernel_kind kind;
	const char *path; // of its source, which a library's kernel does not have
	bool atomic;	  // it has atomic additions
};

// What Inductor made of a graph's forward or backward.
struct graph_code {
	int64_t graph;
	enum phase phase;
	bool cached;
	const char *lowered;
	const char *wrapper;
	const char *origins; // see origins.h
	LIST(struct kernel_file) launches;
};

// What a kernel was launched on. The documents are the agent's, and go back to it for a rerun.
struct saved_launch {
	struct call_key call;
	int64_t launch;
	int64_t first_tensor;	  // the id of the first that it showed, or would have; may be unset
	struct json_t *arguments; // each a number, or a tensor's layout in one of the storages
	struct json_t *buffers;	  // by name, the layouts of the values that it stored
	struct numbers sizes;	  // the symbolic sizes that its taps use
	struct json_t *triton;	  // a Triton kernel's device and launch configuration
	struct numbers storages;  // the bytes of each
	int64_t id;
	const char *path;
};

// An input of a call, which both sides share.
struct saved_input {
	struct call_key call;
	const char *name;
	const char *dtype;
	struct numbers shape;
	int64_t id;
	const char *path;
};

// How to make a call again.
struct saved_recipe {
	int64_t graph;
	int64_t call;
	const char *path;
};

// The bytes that a recipe's inputs lie in.
struct saved_storage {
	int64_t graph;
	int64_t call;
	int64_t number;
	int64_t id;
	const char *path;
};

extern const struct type source_file_type, graph_file_type, kernel_kind_type, kernel_file_type,
	graph_code_type, saved_launch_type, saved_input_type, saved_recipe_type, saved_storage_type;
