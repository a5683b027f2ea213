// The messages from the script's process, outside an examining pass. See common.h.
#pragma once

#include "protocol/common.h"
#include "verdict/deviation.h"
#include "verdict/history.h"

struct joining_message {
	const char *script;
	struct texts arguments;
	const char *name;
	int64_t rank;
	int64_t world_size;
};

struct calling_message {
	bool active;
};

struct torch_message {
	const char *version;
};

struct uncaught_message {
	const char *message;
	bool no_cuda;
};

struct unchecked_message {
	struct call_site site; // any part may be unset
	int64_t op;
	const char *what;
	const char *why;
	bool essential;
	bool abandoned;
	const char *remedy;
};

struct compiling_message {
	bool active;
};

struct graph_message {
	int64_t graph;
	const char *source;
	struct op_origins ops;
};

struct call_reply {
	enum treatment treatment;
	bool trace;
};

struct call_message {
	struct call_site site;
	const char *signature;
	struct call_occasion occasion;
};

struct code_launch {
	struct launch_origins origins;
	const char *name;
	enum kernel_kind kind;
	const char *source;
	const char *library;
	bool atomic;
};

struct code_message {
	struct call_key call; // with no number
	const char *source;
	const char *lowered;
	LIST(struct code_launch) launches;
	struct json_t *options;
	bool cached;
	bool unplanned;
	bool differs;
};

struct real_message {
	struct call_site site;
};

struct running_storage {
	int64_t bytes;
	int64_t address;
};

struct running_message {
	struct call_key call;
	int64_t launch;
	struct json_t *arguments;
	LIST(struct running_storage) storages;
	int64_t since_ms;
};

struct device_fault_message {
	struct call_site site;
	int64_t launch;
	const char *message;
};

struct cuda_graph_message {
	struct call_site site;
	enum cuda_graph how;
};

struct cut_short_message {
	struct call_site site;
};

struct raised_message {
	struct call_site site;
	const char *exception;
	bool compiling;
	bool eager_raised;
	struct tensor_pairs arguments;
};

struct breach_message {
	struct call_site site;
	int64_t op;
	struct breach breach;
};

struct checked_output {
	enum output_role role;
	int64_t position;
	uint64_t compiled;
	uint64_t eager;
	uint64_t float64;
	uint64_t seen;
};

struct check_reply {
	enum later_step step;
	struct numbers outputs;
};

struct check_message {
	struct call_site site;
	LIST(struct checked_output) outputs;
	bool in_float64;
	bool watched;
};

struct recipe_reply {
	bool save;
};

struct recipe_message {
	struct call_site site;
	struct json_t *recipe;
	int64_t bytes;
	struct machine machine;
};

struct storage_message {
	struct call_site site;
	int64_t number;
	uint64_t tensor;
};

struct trace_call_reply {
	bool skip;
};

struct trace_call_message {
	const char *file;
	int64_t line;
	bool fresh;
};

struct trace_message {
	uint64_t tensor;
	const char *file;
	int64_t line;
	const struct call_site *call;
	int64_t op;
	bool output;
};

extern const struct type torch_message_type, uncaught_message_type, unchecked_message_type,
	compiling_message_type, breach_message_type, graph_message_type, call_reply_type,
	call_message_type, code_message_type, real_message_type, running_message_type,
	device_fault_message_type, cuda_graph_message_type, cut_short_message_type,
	raised_message_type, check_reply_type, check_message_type, recipe_reply_type,
	recipe_message_type, storage_message_type, trace_call_reply_type, trace_call_message_type,
	trace_message_type;
extern const struct type joining_message_type, calling_message_type;
