// The details of a fault that lies outside the graph. docs/capture.md explains each field.
#pragma once

#include "util/record.h"

#include <stdint.h>

// An outermost call of a compiled function.
struct earlier_call {
	const char *file;
	int64_t line;
	int64_t call; // among that line's calls of that function, from 1
};

struct hook {
	const char *name;
	const char *file;
	int64_t line;
};

enum difference_kind {
	DIFFERENCE_OTHER, // one that a later release wrote
	DIFFERENCE_CHANGED,
	DIFFERENCE_DROPPED,
	DIFFERENCE_ADDED,
	DIFFERENCE_HOOK,
	DIFFERENCE_VALUE,
	DIFFERENCE_EXCEPTION,
	DIFFERENCE_FROZEN,
	DIFFERENCE_DERIVATIVE,
	DIFFERENCE_DETACHED,
	DIFFERENCE_NUMBER,
};

// Between a compiled call and the user's own Python.
struct difference {
	enum difference_kind kind;
	const char *what;
	// The first op of each side that the other lacks; or for a number, each side's assignment.
	const char *python_op;
	const char *compiled_op;
	const struct hook *hook;
	const struct earlier_call *reused; // if a guard is missing
	const char *backend;
};

enum breach_kind {
	BREACH_OTHER,
	BREACH_WRITE,
	BREACH_ALIAS,
	BREACH_FAKE,
	BREACH_DROPPED,
};

// Of a custom op's registration.
struct breach {
	const char *name;
	enum breach_kind kind;
	const char *real;
	const char *declared;
};

extern const struct type earlier_call_type, hook_type, difference_type, breach_type;
