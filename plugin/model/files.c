#include "model/files.h"

#include <string.h>

const char *const capture_folders[] = { "tensors",	 "sources", "graphs",  "kernels",
					"launches",	 "inputs",  "recipes", "storages",
					FOLDER_REMEDIES, NULL };

bool path_is_in_capture(const char *path)
{
	size_t length = strcspn(path, "/");
	for (const char *const *name = capture_folders; *name; name++)
		if (strlen(*name) == length && strncmp(path, *name, length) == 0)
			return path[length] && !strchr(path + length + 1, '/');
	return false;
}

static struct error *check_path(const void *value)
{
	const char *path = *(const char *const *)value;
	return path_is_in_capture(path) ? NULL
					: error_format("%.200s is not a place in a capture", path);
}

const struct type path_type = { TYPE_TEXT, sizeof(char *), .nullable = true, .check = check_path };

// clang-format off
RECORD_TYPE(source_file,
	FIELD(source_file, file),
	PATH(source_file, path));

RECORD_TYPE(graph_file,
	FIELD(graph_file, graph),
	PATH(graph_file, path));

CHOICE_TYPE(kernel_kind,
	[KERNEL_OTHER] = "other",
	[KERNEL_CPP] = "cpp",
	[KERNEL_TRITON] = "triton",
	[KERNEL_LIBRARY] = "library",
	[KERNEL_SUBGRAPH] = "subgraph");

RECORD_TYPE(kernel_file,
	FIELD(kernel_file, name),
	CHOICE(kernel_file, kind, kernel_kind),
	PATH(kernel_file, path),
	FIELD(kernel_file, atomic));

RECORD_TYPE(graph_code,
	FIELD(graph_code, graph),
	CHOICE(graph_code, phase, phase),
	FIELD(graph_code, cached),
	PATH(graph_code, lowered),
	PATH(graph_code, wrapper),
	PATH(graph_code, origins),
	LISTED(graph_code, launches, kernel_file));

RECORD_TYPE(saved_launch,
	FLATTENED(saved_launch, call, call_key),
	NULLABLE(saved_launch, launch),
	NULLABLE(saved_launch, first_tensor, OPTIONAL),
	NULLABLE(saved_launch, arguments),
	NULLABLE(saved_launch, buffers),
	NULLABLE(saved_launch, sizes),
	NULLABLE(saved_launch, triton),
	FIELD(saved_launch, storages),
	FIELD(saved_launch, id),
	PATH(saved_launch, path));

RECORD_TYPE(saved_input,
	FIELD(saved_input, name),
	FIELD(saved_input, dtype),
	FIELD(saved_input, shape),
	FLATTENED(saved_input, call, call_key),
	FIELD(saved_input, id),
	PATH(saved_input, path));

RECORD_TYPE(saved_recipe,
	PATH(saved_recipe, path),
	FIELD(saved_recipe, graph),
	FIELD(saved_recipe, call));

RECORD_TYPE(saved_storage,
	FIELD(saved_storage, graph),
	FIELD(saved_storage, call),
	FIELD(saved_storage, number),
	FIELD(saved_storage, id),
	PATH(saved_storage, path));
