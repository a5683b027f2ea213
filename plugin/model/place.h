// Where something is: in which call, and at which of the user's ops.
#pragma once

#include "util/record.h"

enum phase {
	PHASE_UNKNOWN,
	PHASE_FORWARD,
	PHASE_BACKWARD,
};

// Names the forward or the backward of one call. Any part may be unset.
struct call_key {
	int64_t graph;	// from 0
	int64_t number; // from 1
	enum phase phase;
};

#define NO_CALL ((struct call_key){ .graph = -1, .number = -1 })

// Any part may be unset.
struct place {
	const char *op;
	const char *file;
	int64_t line;
	const char *module;
	struct call_key call;
	int64_t op_index; // the node's position in the Dynamo graph, its bodies included
	bool itself;	  // in a backward, the op ran as it is, and this is not about its gradient
};

struct source_line {
	const char *file;
	int64_t line;
};

// When something happened, in the user's terms. Any part may be unset.
struct occasion {
	int64_t step; // of training, from 1
	const char *test;
	const struct source_line *own_line; // that led to a place inside a library
};

#define NO_OCCASION ((struct occasion){ .step = -1, .test = "" })

extern const struct type phase_type, call_key_type, place_type, source_line_type, occasion_type;

// All unset. It stands in for a place that is NULL.
extern const struct place nowhere;

static inline const struct place *place_or_nowhere(const struct place *place)
{
	return place ? place : &nowhere;
}

static inline bool place_is_gradient(const struct place *place)
{
	return place->call.phase == PHASE_BACKWARD && !place->itself;
}

// Whether both are the same op of the same line, perhaps in another layer or call.
static inline bool place_same_site(const struct place *a, const struct place *b)
{
	return a->line == b->line && strcmp(a->op, b->op) == 0 && strcmp(a->file, b->file) == 0;
}

static inline bool call_key_equal(struct call_key a, struct call_key b)
{
	return a.graph == b.graph && a.number == b.number && a.phase == b.phase;
}

static inline const char *phase_name(enum phase phase)
{
	return choice_name(&phase_type, phase);
}
