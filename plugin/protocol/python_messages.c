#include "protocol/python_messages.h"

// clang-format off
RECORD_TYPE(owing_message,
	FIELD(owing_message, active));

static CHOICE_TYPE(run_code,
	[CODE_REAL] = "real",
	[CODE_UNCOMPILED] = "uncompiled",
	[CODE_CAPTURED] = "captured",
	[CODE_BACKEND] = "backend");

static CHOICE_TYPE(run_change,
	[CHANGE_NOTHING] = "nothing",
	[CHANGE_CHANCE] = "chance",
	[CHANGE_COMPILING] = "compiling",
	[CHANGE_GUARDS] = "guards");

static RECORD_TYPE(assignment,
	FIELD(assignment, file),
	FIELD(assignment, line),
	FIELD(assignment, name),
	FIELD(assignment, values));

static RECORD_TYPE(run_order,
	CHOICE(run_order, code, run_code),
	FIELD(run_order, traced),
	CHOICE(run_order, change, run_change),
	FIELD(run_order, seed),
	FIELD(run_order, keep),
	NESTED(run_order, impose, assignment));

static CHOICE_TYPE(comparison_outcome,
	[OUTCOME_AGREES] = "agrees",
	[OUTCOME_FAULT] = "fault",
	[OUTCOME_UNDECIDED] = "undecided");

RECORD_TYPE(account_reply,
	NESTED(account_reply, run, run_order),
	CHOICE(account_reply, outcome, comparison_outcome),
	NULLABLE(account_reply, why));

RECORD_TYPE(compare_message,
	FIELD_AS(compare_message, site, NULL, &partial_site_type),
	NULLABLE(compare_message, op),
	FIELD(compare_message, has_graphs),
	FIELD(compare_message, has_real),
	FIELD(compare_message, covered),
	FIELD(compare_message, has_pieces),
	FIELD(compare_message, compiler_raised),
	FIELD(compare_message, gradient_bytes),
	NULLABLE(compare_message, backend),
	NESTED(compare_message, earlier, earlier_call),
	NESTED(compare_message, occasion, call_occasion));

static RECORD_TYPE(users_line,
	NULLABLE(users_line, file),
	NULLABLE(users_line, line),
	NESTED(users_line, hook, hook));

RECORD_TYPE(step_message,
	FIELD(step_message, pid),
	NULLABLE(step_message, op),
	FIELD(step_message, name),
	FIELD(step_message, scalars),
	NESTED(step_message, line, users_line),
	FIELD(step_message, parents),
	FIELD(step_message, exact),
	FIELD(step_message, backward),
	FIELD(step_message, tensor));

static CHOICE_TYPE(item_role,
	[ITEM_RESULT] = "result",
	[ITEM_STATE] = "state",
	[ITEM_LAYOUT] = "layout",
	[ITEM_STRIDES] = "strides",
	[ITEM_DERIVATIVE] = "derivative",
	[ITEM_GRADIENT] = "gradient",
	[ITEM_DRAWS] = "draws",
	[ITEM_EXCEPTION] = "exception");

static RECORD_TYPE(item,
	CHOICE(item, role, item_role),
	FIELD(item, path),
	FIELD(item, text),
	FIELD(item, before),
	FIELD(item, tensor),
	FIELD(item, is_float),
	FIELD(item, untouched),
	NULLABLE(item, primal),
	NULLABLE(item, base),
	NULLABLE(item, step),
	NESTED(item, line, users_line));

static CHOICE_TYPE(chance, [CHANCE_CLOCK] = "clock", [CHANCE_DRAWS] = "draws");

static RECORD_TYPE(breached,
	FLATTENED(breached, breach, breach),
	FIELD(breached, op),
	NESTED(breached, line, users_line));

RECORD_TYPE(account_message,
	FIELD(account_message, pid),
	FIELD_AS(account_message, items, "items", LIST_OF(&item_type, .nullable = true)),
	NULLABLE(account_message, unread),
	FIELD(account_message, exits),
	CHOICE(account_message, chance, chance),
	NESTED(account_message, drew_at, users_line),
	NULLABLE(account_message, changed_by_tracing),
	NULLABLE(account_message, exempt),
	NESTED(account_message, breached, breached),
	FIELD_AS(account_message, assignments, "assignments",
		 LIST_OF(&assignment_type, .nullable = true)));
