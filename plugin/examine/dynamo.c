#include "examine/dynamo.h"

#include "report/explain.h"
#include "process/remote.h"
#include "util/buffer.h"
#include "verdict/alignment.h"

#include <math.h>
#include <sys/param.h>

enum {
	// For each run, at 8 kB each. Later calls are left out, and that is said.
	MAX_FINGERPRINTS = 20000,
};

// Two eager runs may take different code paths, so they are only held to this.
#define LEAST_TOLERANCE 1e-4

struct call {
	int64_t site;
	struct trace trace;
	json_t *messages; // for each fingerprint
};

struct run {
	struct call *calls;
	size_t n_calls;
	size_t n_fingerprints;
	bool truncated;
};

struct dynamo_check {
	struct run runs[2];
	json_t *numbers; // for each line, and each dtype and shape, a number
};

struct dynamo_check *dynamo_check_create(void)
{
	struct dynamo_check *check = xcalloc(1, sizeof(*check));
	check->numbers = json_object();
	return check;
}

void dynamo_check_destroy(struct dynamo_check *check)
{
	if (!check)
		return;
	for (size_t r = 0; r < ARRAY_SIZE(check->runs); r++) {
		for (size_t c = 0; c < check->runs[r].n_calls; c++) {
			struct call *call = &check->runs[r].calls[c];
			for (size_t i = 0; i < call->trace.count; i++)
				free(call->trace.items[i].samples);
			free(call->trace.items);
			json_decref(call->messages);
		}
		free(check->runs[r].calls);
	}
	json_decref(check->numbers);
	free(check);
}

static int64_t number_for(struct dynamo_check *check, const char *key)
{
	if (!field(check->numbers, key))
		json_object_set_new(check->numbers, key,
				    json_integer((json_int_t)json_object_size(check->numbers)));
	return field_integer(check->numbers, key, 0);
}

static int64_t line_number(struct dynamo_check *check, const json_t *place)
{
	auto_free char *key = xasprintf("%s:%lld", field_string(place, "file"),
					(long long)field_integer(place, "line", 0));
	return number_for(check, key);
}

static void add_fingerprint(struct dynamo_check *check, struct call *call,
			    const struct tensor *tensor, json_t *message)
{
	auto_json json_t *sizes = json_integers(tensor->sizes, (size_t)tensor->n_dims);
	auto_free char *shape = json_dumps(sizes, 0);
	auto_free char *form = xasprintf("%s %s", tensor->dtype->name, shape);
	struct tensor real = tensor_as_real(tensor);
	int64_t count = tensor_count(&real);
	size_t n_samples = (size_t)MIN(count, FINGERPRINT_SAMPLES);
	struct fingerprint *print = append(call->trace.items, call->trace.count);
	*print = (struct fingerprint){
		.is_input = !field(message, "line"),
		.is_output = field_flag(message, "output"),
		.line = line_number(check, message),
		.form = (uint64_t)number_for(check, form),
		.digest = tensor_digest(tensor),
		.tolerance = real.dtype->kind == DTYPE_FLOAT
				     ? fmax(LEAST_TOLERANCE, 16 * dtype_ulp(real.dtype, 1))
				     : 0,
		.samples = xcalloc(n_samples, sizeof(double)),
		.n_samples = n_samples,
	};
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "%s", form);
	for (size_t i = 0; i < n_samples; i++) {
		int64_t at =
			n_samples > 1 ? (int64_t)i * (count - 1) / (int64_t)(n_samples - 1) : 0;
		tensor_load(&real, at, 1, &print->samples[i]);
		if (i < 3 && at == (int64_t)i)
			buffer_printf(&words, "%s%g", i ? ", " : ", starting ", print->samples[i]);
	}
	json_object_set_new(message, "words", json_string(words.data));
	json_array_append(call->messages, message);
}

json_t *dynamo_check_take(struct dynamo_check *check, struct graphs *graphs, bool second_run,
			  pid_t pid, json_t *message)
{
	struct run *run = &check->runs[second_run];
	if (field(message, "site")) {
		bool fresh = field_flag(message, "fresh") || !run->n_calls;
		run->truncated |= fresh && run->n_fingerprints >= MAX_FINGERPRINTS;
		if (run->truncated)
			return json_pack("{s:s}", "do", "skip");
		if (fresh)
			*append(run->calls, run->n_calls) =
				(struct call){ .site = line_number(check, field(message, "site")),
					       .messages = json_array() };
		return NULL;
	}
	auto_tensor struct tensor tensor = { 0 };
	auto_error struct error *err =
		remote_tensor(pid, (uint64_t)field_integer(message, "tensor", 0), &tensor);
	if (err)
		graphs_leave_open(graphs, NULL, "what Dynamo captured", err->message);
	if (tensor.dtype && run->n_calls && !run->truncated) {
		add_fingerprint(check, &run->calls[run->n_calls - 1], &tensor, message);
		run->n_fingerprints++;
	}
	return NULL;
}

// The calls from one line, among the first `end` of a run.
static size_t count_calls(const struct run *run, int64_t site, size_t end)
{
	size_t count = 0;
	for (size_t i = 0; i < end; i++)
		count += run->calls[i].site == site;
	return count;
}

// The same call in the second run; NULL unless its line called equally often in both.
static const struct call *counterpart(const struct dynamo_check *check, size_t index)
{
	const struct run *first = &check->runs[0];
	const struct run *second = &check->runs[1];
	int64_t site = first->calls[index].site;
	if (!first->truncated && !second->truncated &&
	    count_calls(first, site, first->n_calls) != count_calls(second, site, second->n_calls))
		return NULL;
	size_t earlier = count_calls(first, site, index);
	for (size_t i = 0; i < second->n_calls; i++)
		if (second->calls[i].site == site && !earlier--)
			return &second->calls[i];
	return NULL;
}

static void record_fault(struct graphs *graphs, const json_t *captured, const json_t *uncompiled)
{
	json_t *culprit = graphs_place(graphs, field(captured, "call"),
					field_integer(captured, "op", NOBODY));
	json_t *finding = json_pack("{s:s, s:s, s:s, s:o, s:O, s:[], s:s, s:s}", "verdict",
				    "miscompile", "fault", "captured", "stage", "dynamo", "culprit",
				    culprit, "first_divergence", culprit, "sources", "captured",
				    field_string(captured, "words"), "uncompiled",
				    field_string(uncompiled, "words"));
	fields_copy(finding, culprit, (const char *const[]){ "graph", "call", "phase", NULL });
	explain_finding(finding);
	capture_record(graphs->capture, "finding", finding);
}

void dynamo_check_judge(const struct dynamo_check *check, struct graphs *graphs)
{
	static const char what[] = "what Dynamo captured";
	const struct run *first = &check->runs[0];
	if (first->truncated || check->runs[1].truncated)
		graphs_unchecked(graphs, NULL, what,
				  "only the earlier calls of a long run are aligned");
	if (!first->n_calls)
		graphs_unchecked(graphs, NULL, what, "no call of torch.compile was recognised");
	for (size_t i = 0; i < first->n_calls; i++) {
		const struct call *call = &first->calls[i];
		const struct call *other = counterpart(check, i);
		if (!other) {
			graphs_unchecked(graphs, NULL, what,
					  "with compilation off, the script made other calls");
			continue;
		}
		struct alignment alignment = align(&call->trace, &other->trace);
		const json_t *captured = json_array_get(call->messages, (size_t)alignment.captured);
		if (alignment.result == ALIGNMENT_FAULT) {
			record_fault(graphs, captured,
				     json_array_get(other->messages, (size_t)alignment.uncompiled));
			return;
		}
		if (alignment.result == ALIGNMENT_UNCLEAR) {
			auto_json json_t *place = json_copy(field(captured, "call"));
			fields_copy(place, captured, (const char *const[]){ "op", NULL });
			graphs_unchecked(
				graphs, place, what,
				"the two runs differ here, but so did what they started from");
		}
	}
}
