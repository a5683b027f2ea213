#include "examine/raised.h"

#include "report/explain.h"
#include "process/remote.h"

// A custom op is not run again, so its exception is eager's too only if its arguments were.
static struct error *check_argument(pid_t pid, const json_t *pair)
{
	auto_tensor struct tensor compiled = { 0 };
	auto_tensor struct tensor eager = { 0 };
	TRY(remote_tensor(pid, remote_address(pair, 0), &compiled));
	TRY(remote_tensor(pid, remote_address(pair, 1), &eager));
	struct deviation found =
		deviation_measure(&compiled, &eager, &(struct compare_options){ 0 });
	return deviation_is_plain(&found)
		       ? NULL
		       : error_format("a custom op got other arguments than it does in eager");
}

static void record(struct graphs *graphs, const json_t *message)
{
	struct phase *phase = graphs_find(graphs, message);
	auto_json json_t *place = graphs_place(graphs, message, -1);
	json_t *finding = json_pack("{s:s, s:s, s:n, s:O, s:[]}", "verdict", "crash", "fault",
				    "exception", "culprit", "at", place, "sources");
	fields_copy(finding, message, (const char *const[]){ "exception", "compiling", NULL });
	fields_copy(finding, place, (const char *const[]){ "graph", "call", "phase", NULL });
	explain_finding(finding);
	// A script that goes on may meet it at each call.
	if (field(phase->found, "exception"))
		json_decref(finding);
	else
		capture_record(graphs->capture, "finding", finding);
	json_object_set_new(phase->found, "exception", json_true());
}

void raised_take(struct graphs *graphs, pid_t pid, const json_t *message)
{
	size_t i;
	json_t *pair;
	json_array_foreach (field(message, "arguments"), i, pair) {
		auto_error struct error *err = check_argument(pid, pair);
		if (!err)
			continue;
		auto_free char *why = xasprintf("it raised %s, and %s",
						field_string(message, "exception"), err->message);
		graphs_leave_open(graphs, message, "its exception", why);
		return;
	}
	if (field(message, "eager_raised"))
		graphs->calls_raising++;
	else if (!graphs->crashed)
		record(graphs, message);
	graphs_close(graphs, message);
}
