#include "model/difference.h"

// clang-format off
RECORD_TYPE(earlier_call,
	NULLABLE(earlier_call, file),
	NULLABLE(earlier_call, line),
	FIELD(earlier_call, call));

RECORD_TYPE(hook,
	FIELD(hook, name),
	NULLABLE(hook, file),
	NULLABLE(hook, line));

static CHOICE_TYPE(difference_kind,
	[DIFFERENCE_CHANGED] = "changed",
	[DIFFERENCE_DROPPED] = "dropped",
	[DIFFERENCE_ADDED] = "added",
	[DIFFERENCE_HOOK] = "hook",
	[DIFFERENCE_VALUE] = "value",
	[DIFFERENCE_EXCEPTION] = "exception",
	[DIFFERENCE_FROZEN] = "frozen",
	[DIFFERENCE_DERIVATIVE] = "derivative",
	[DIFFERENCE_DETACHED] = "detached",
	[DIFFERENCE_NUMBER] = "number");

RECORD_TYPE(difference,
	CHOICE(difference, kind, difference_kind),
	FIELD(difference, what),
	NULLABLE(difference, python_op),
	NULLABLE(difference, compiled_op),
	NESTED(difference, hook, hook),
	NESTED(difference, reused, earlier_call),
	NULLABLE(difference, backend));

static CHOICE_TYPE(breach_kind,
	[BREACH_WRITE] = "write",
	[BREACH_ALIAS] = "alias",
	[BREACH_FAKE] = "fake",
	[BREACH_DROPPED] = "dropped");

RECORD_TYPE(breach,
	FIELD(breach, name),
	CHOICE(breach, kind, breach_kind, .required = true),
	NULLABLE(breach, real),
	NULLABLE(breach, declared));
