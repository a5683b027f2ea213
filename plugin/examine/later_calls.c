#include "examine/later_calls.h"

#include "process/remote.h"
#include "examine/observation.h"

struct later_call {
	const struct session_options *options;
	struct phase *phase;
	pid_t pid;
	bool in_float64;
};

static struct error *read_part(const struct later_call *call, const json_t *output,
			       const char *name, struct tensor *ret)
{
	return remote_tensor(call->pid, (uint64_t)field_integer(output, name, 0), ret);
}

static struct error *judge_output(const struct later_call *call, const json_t *output,
				  enum later_step *ret)
{
	auto_tensor struct tensor compiled = { 0 };
	auto_tensor struct tensor eager = { 0 };
	auto_tensor struct tensor float64 = { 0 };
	auto_tensor struct tensor seen = { 0 };
	TRY(read_part(call, output, "compiled", &compiled));
	TRY(read_part(call, output, "eager", &eager));
	TRY(read_part(call, output, "float64", &float64));
	TRY(read_part(call, output, "seen", &seen));
	*ret = LATER_NEEDS_EXAMINING;
	if (!eager.dtype || compiled.dtype != eager.dtype)
		return NULL;
	struct compare_options how = { .tolerance = tolerance_for(call->options, eager.dtype),
				       .seen = seen.dtype ? &seen : NULL };
	struct deviation now = deviation_measure(&compiled, &eager, &how);
	struct deviation *history = phase_history(call->phase, output);
	if (!call->in_float64) {
		*ret = deviation_judge_later(&now, history, call->phase->amplifies);
	} else if (deviation_is_eagers_too(&compiled, &eager, &float64, how.seen)) {
		*ret = LATER_AGREES;
		deviation_remember(history, &now);
	}
	return NULL;
}

json_t *later_check(const struct session_options *options, struct graphs *graphs, pid_t pid,
		    const json_t *message)
{
	struct later_call call = { options, graphs_find(graphs, message), pid,
				   field_flag(message, "in_float64") };
	auto_json json_t *doubtful = json_array();
	bool examine = !json_array_size(field(message, "outputs"));
	size_t i;
	json_t *output;
	json_array_foreach (field(message, "outputs"), i, output) {
		enum later_step step = LATER_NEEDS_EXAMINING;
		// The examination reads it again, and says so if it cannot.
		error_destroy(judge_output(&call, output, &step));
		if (step == LATER_NEEDS_FLOAT64)
			json_array_append_new(doubtful, json_integer((json_int_t)i));
		examine = step == LATER_NEEDS_EXAMINING;
		if (examine)
			break;
	}
	if (examine)
		return json_pack("{s:s}", "do", "examine");
	if (json_array_size(doubtful))
		return json_pack("{s:s, s:O}", "do", "float64", "outputs", doubtful);
	graphs->calls_checked++;
	graphs_close(graphs, message);
	return NULL;
}
