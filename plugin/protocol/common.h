// The parts that several messages share, and the handshake. The agent's protocol.py says what each
// field means, under the same names. A uint64_t is the address of a tensor's description, or 0.
#pragma once

#include "model/origins.h"
#include "model/report.h"

// A call, and the line of the script that made it.
struct call_site {
	struct call_key call;
	const char *file;
	int64_t line;
};

#define NO_SITE ((struct call_site){ NO_CALL, "", -1 })

struct call_occasion {
	int64_t step;
	const char *test;
	const char *file;
	int64_t line;
};

enum output_role {
	OUTPUT_RETURNED,
	OUTPUT_INPUT,
	OUTPUT_GRADIENT,
	OUTPUT_ARGUMENT,
};

enum agent_task {
	TASK_OBSERVE,
	TASK_RUN_EAGERLY,
	TASK_HELP,
};

struct tensor_pair {
	uint64_t compiled;
	uint64_t expected;
};

struct tensor_pairs {
	struct tensor_pair *items;
	size_t count;
};

struct text_sides {
	const char *compiled;
	const char *eager;
};

struct integer_sides {
	int64_t compiled;
	int64_t eager;
};

struct sizes_sides {
	struct numbers compiled;
	struct numbers eager;
};

struct starting_reply {
	int64_t tracer;
};

struct call_range {
	int64_t first;
	int64_t last;
};

struct call_ranges {
	struct call_range *items;
	size_t count;
};

struct hello_reply {
	enum agent_task task;
	int64_t seed;
	const char *ledger;
	struct call_ranges calls;
};

struct hello_message {
	int64_t abi;
	int64_t pid;
	const char *python;
	const char *python_version;
	int64_t marker;
	int64_t stop;
	int64_t running;
	int64_t stacks;
	int64_t stacks_signal;
	struct texts libraries;
};

struct fatal_message {
	const char *message;
};

extern const struct type backward_type, whole_call_type, call_site_type, partial_site_type,
	call_occasion_type, output_role_type, tensor_pair_type, text_sides_type, integer_sides_type,
	sizes_sides_type, starting_reply_type, hello_reply_type, hello_message_type,
	fatal_message_type;
