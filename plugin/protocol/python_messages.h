// The messages that compare a call with the user's own Python. See common.h.
#pragma once

#include "protocol/common.h"
#include "verdict/assignments.h"
#include "verdict/python_trial.h"

struct owing_message {
	bool active;
};

enum run_code {
	CODE_REAL,
	CODE_UNCOMPILED,
	CODE_CAPTURED,
	CODE_BACKEND,
};

enum run_change {
	CHANGE_NOTHING,
	CHANGE_CHANCE,
	CHANGE_COMPILING,
	CHANGE_GUARDS,
};

struct run_order {
	enum run_code code;
	enum run_change change;
	int64_t seed;
	bool traced;
	bool keep;
	const struct assignment *impose;
};

enum comparison_outcome {
	OUTCOME_PENDING,
	OUTCOME_AGREES,
	OUTCOME_FAULT,
	OUTCOME_UNDECIDED,
};

struct account_reply {
	const struct run_order *run;
	enum comparison_outcome outcome;
	const char *why;
};

struct compare_message {
	struct call_site site; // any part may be unset
	int64_t op;
	bool has_graphs;
	bool has_real;
	bool covered;
	bool has_pieces;
	bool compiler_raised;
	int64_t gradient_bytes;
	const char *backend;
	const struct earlier_call *earlier;
	struct call_occasion occasion;
};

struct users_line {
	const char *file;
	int64_t line;
	const struct hook *hook;
};

struct step_message {
	int64_t pid;
	const char *op;
	const char *name;
	const char *scalars;
	struct users_line line;
	struct numbers parents;
	bool exact;
	bool backward;
	uint64_t tensor;
};

struct item {
	enum item_role role;
	const char *path;
	const char *text;
	const char *before;
	uint64_t tensor;
	bool is_float;
	bool untouched;
	const char *primal;
	const char *base;
	int64_t step;
	const struct users_line *line;
};

struct breached {
	struct breach breach;
	const char *op;
	struct users_line line;
};

struct account_message {
	int64_t pid;
	LIST(struct item) items;
	const char *unread;
	struct numbers exits;
	enum chance chance;
	const struct users_line *drew_at;
	const char *changed_by_tracing;
	const char *exempt;
	const struct breached *breached;
	struct assignments assignments;
};

extern const struct type owing_message_type, account_reply_type, compare_message_type,
	step_message_type, account_message_type;
