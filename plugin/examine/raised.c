#include "examine/raised.h"

#include "examine/unchecked.h"
#include "process/remote.h"
#include "report/explain.h"

// A custom op is not run again, so its exception is eager's too only if its arguments were.
static struct error *check_argument(pid_t pid, const struct tensor_pair *pair)
{
	auto_tensor struct tensor compiled = { 0 };
	auto_tensor struct tensor eager = { 0 };
	TRY(remote_tensor(pid, pair->compiled, &compiled));
	TRY(remote_tensor(pid, pair->expected, &eager));
	struct deviation found =
		deviation_measure(&compiled, &eager, &(struct compare_options){ 0 });
	return deviation_is_plain(&found)
		       ? NULL
		       : error_format("a custom op got other arguments than it does in eager");
}

static void record(struct graphs *graphs, struct graph_phase *phase,
		   const struct raised_message *message)
{
	auto_arena struct arena *arena = arena_create(NULL);
	struct place at = graphs_place(graphs, message->site, NOBODY);
	struct finding finding = BLANK(finding);
	finding.verdict = VERDICT_CRASH;
	finding.fault = FAULT_EXCEPTION;
	finding.call = at.call;
	finding.at = &at;
	finding.exception = message->exception;
	finding.compiling = message->compiling;
	explain_finding(&finding, arena);
	if (history_take_exception(phase->history))
		capture_add_finding(graphs->capture, &finding);
}

void raised_take(struct graphs *graphs, struct graph_phase *phase, pid_t pid,
		 const struct raised_message *message)
{
	foreach (pair, message->arguments) {
		auto_error struct error *err = check_argument(pid, pair);
		if (!err)
			continue;
		auto_free char *why =
			xasprintf("it raised %s, and %s", message->exception, err->message);
		unchecked_leave_open(graphs, message->site, NOBODY, "its exception", why);
		return;
	}
	if (message->eager_raised)
		graphs->calls.raising++;
	else if (!graphs->crashed)
		record(graphs, phase, message);
	ledger_close_call(graphs, message->site.call);
}
