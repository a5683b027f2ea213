#include "examine/raised.h"

#include "examine/occasions.h"
#include "examine/unchecked.h"
#include "process/remote.h"
#include "report/explain.h"
#include "verdict/exception.h"

static struct error *check_argument(pid_t pid, const struct tensor_pair *pair)
{
	auto_tensor struct tensor compiled = { 0 };
	auto_tensor struct tensor eager = { 0 };
	TRY(remote_tensor(pid, pair->compiled, &compiled));
	TRY(remote_tensor(pid, pair->expected, &eager));
	return exception_argument_agrees(&compiled, &eager)
		       ? NULL
		       : error_format("a custom op got other arguments than it does in eager");
}

static void record(struct graphs *graphs, struct graph_phase *phase,
		   const struct raised_message *message)
{
	auto_arena struct arena *arena = arena_create(NULL);
	struct place at = graphs_place(graphs, message->site, NOBODY);
	struct finding finding = BLANK(finding);
	finding.verdict = fault_verdict(FAULT_EXCEPTION);
	finding.fault = FAULT_EXCEPTION;
	finding.call = at.call;
	finding.at = &at;
	finding.exception = message->exception;
	finding.compiling = message->compiling;
	explain_finding(&finding, arena);
	if (history_take_exception(phase->history))
		occasions_add_finding(graphs, finding);
}

void raised_take(struct graphs *graphs, struct graph_phase *phase, pid_t pid,
		 const struct raised_message *message)
{
	auto_error struct error *err = NULL;
	foreach (pair, message->arguments)
		err = err ? err : check_argument(pid, pair);
	switch (exception_judge(!err, message->eager_raised, graphs->crashed)) {
	case EXCEPTION_UNDECIDED: {
		auto_free char *why = xasprintf("it raised %s, and %s", message->exception,
						err ? err->message : "");
		unchecked_leave_open(graphs, message->site, NOBODY, "its exception", why);
		return;
	}
	case EXCEPTION_EAGERS_TOO:
		graphs->calls.raising++;
		break;
	case EXCEPTION_OF_CRASH:
		break;
	case EXCEPTION_FAULT:
		record(graphs, phase, message);
		break;
	}
	ledger_close_call(graphs, message->site.call);
}
