// Words for the faults outside the graph: against the user's own Python, and in a registration.
#include "report/explanation.h"

#include <string.h>

static void summarise(struct explanation *account, const struct difference *difference)
{
	struct buffer *summary = &account->summary;
	const char *culprit = account->culprit;
	const struct hook *hook = difference->hook;
	const struct place *place = account->finding->culprit;
	switch (difference->kind) {
	case DIFFERENCE_CHANGED:
		buffer_printf(summary, "%s is not compiled as your Python runs it.", culprit);
		break;
	case DIFFERENCE_DROPPED:
		buffer_printf(summary,
			      "%s is dropped: your Python runs it, and the compiled call does not.",
			      culprit);
		break;
	case DIFFERENCE_ADDED:
		buffer_printf(summary, "an op that your Python does not run is added, at %s.",
			      culprit);
		break;
	case DIFFERENCE_HOOK:
		buffer_printf(
			summary,
			"a hook does not run compiled: %s (%s:%lld), for the call at %s:%lld.",
			hook->name, basename(hook->file), (long long)hook->line,
			basename(place->file), (long long)place->line);
		break;
	case DIFFERENCE_EXCEPTION:
		buffer_printf(summary, "%s raises an exception in your Python, and not compiled.",
			      culprit);
		break;
	case DIFFERENCE_FROZEN:
		buffer_printf(summary,
			      "%s gives new random values at each call in your Python, and the "
			      "same ones compiled.",
			      culprit);
		break;
	case DIFFERENCE_DERIVATIVE:
		buffer_printf(summary, "%s has another derivative compiled than in your Python.",
			      culprit);
		break;
	case DIFFERENCE_DETACHED:
		buffer_printf(
			summary,
			"%s also takes the derivative from another result that shares its memory.",
			culprit);
		break;
	case DIFFERENCE_NUMBER:
		buffer_printf(summary, "%s is the first to assign a number that Dynamo gets wrong.",
			      culprit);
		break;
	case DIFFERENCE_VALUE:
	case DIFFERENCE_OTHER:
		buffer_printf(summary, "%s leaves a difference from your Python in %s.", culprit,
			      difference->what);
		break;
	}
}

static bool has(const char *text)
{
	return text && *text;
}

void explain_difference(struct explanation *account)
{
	const struct finding *finding = account->finding;
	const struct difference *difference = finding->difference;
	const struct earlier_call *reused = difference->reused;
	summarise(account, difference);
	if (reused) {
		buffer_printf(&account->summary, " A guard is missing.");
		say(account,
		    "This call reused the graph that was compiled for call %lld from %s:%lld."
		    " Compiled afresh, it agrees with your Python.",
		    (long long)reused->call, basename(reused->file), (long long)reused->line);
	}
	if (difference->kind == DIFFERENCE_CHANGED) {
		bool has_ops = has(difference->python_op) && has(difference->compiled_op);
		if (has_ops && strcmp(difference->python_op, difference->compiled_op) == 0)
			say(account, "Both run %s there, on other operands.",
			    difference->python_op);
		else if (has_ops)
			say(account, "There your Python runs %s, and the compiled call %s.",
			    difference->python_op, difference->compiled_op);
	} else if (difference->kind == DIFFERENCE_NUMBER) {
		say(account,
		    "There your Python has %s, and Dynamo %s. With Dynamo's number, your Python "
		    "gives the compiled result.",
		    difference->python_op, difference->compiled_op);
	} else if (difference->kind == DIFFERENCE_ADDED) {
		say(account, "The added op is %s.", difference->compiled_op);
	}
	say(account, "What differs: %s. Compiled: %s. In your Python: %s.", difference->what,
	    finding->captured, finding->uncompiled);
	if (finding->stage == STAGE_BACKEND)
		say(account, "The backend is %s.", difference->backend);
}

void explain_breach(struct explanation *account)
{
	const struct breach *breach = account->finding->breach;
	struct buffer *summary = &account->summary;
	buffer_printf(summary, "%s is a custom op that is registered wrongly: ", account->culprit);
	if (breach->kind == BREACH_WRITE) {
		buffer_printf(summary, "it writes to its argument %s without declaring that.",
			      breach->real);
		say(account,
		    "To mend %s: add \"%s\" to its mutates_args, or give it the type Tensor(a!) in"
		    " its schema; or let it write to a copy.",
		    breach->name, breach->real);
	} else if (breach->kind == BREACH_ALIAS) {
		buffer_printf(summary,
			      "it returns a view of its argument %s without declaring that, and "
			      "the view is then changed in place.",
			      breach->real);
		say(account, "To mend %s: let it return a clone.", breach->name);
	} else if (breach->kind == BREACH_FAKE) {
		buffer_printf(summary, "it returns %s, and its fake kernel says %s.", breach->real,
			      breach->declared);
		say(account,
		    "To mend %s: make the fake kernel return the dtype, shape and strides that the"
		    " real one does. torch.library.opcheck tests that.",
		    breach->name);
	} else {
		buffer_printf(summary, "it returns nothing and declares no write, so the compiler"
				       " drops it.");
		say(account,
		    "To mend %s: declare what it changes, in mutates_args or as Tensor(a!) in its"
		    " schema. If it changes no tensor, call it outside the compiled function.",
		    breach->name);
	}
}
