#include "examine/dynamo.h"

#include "examine/unchecked.h"
#include "process/remote.h"
#include "report/explain.h"
#include "report/words.h"
#include "tensor/pieces.h"
#include "util/buffer.h"
#include "verdict/alignment.h"
#include "verdict/tolerance.h"

#include <sys/param.h>

enum {
	// For each run, at 8 kB each. Later calls are left out, and that is said.
	MAX_FINGERPRINTS = 20000,
};

static const char what[] = "what Dynamo captured";

// What a report would say of a fingerprint.
struct label {
	struct call_site site;
	int64_t op;
	const char *words;
};

struct traced_call {
	int64_t site;
	struct trace trace;
	LIST(struct label) labels; // for each fingerprint
};

struct traced_run {
	struct traced_call *calls;
	size_t n_calls;
	size_t n_fingerprints;
	bool truncated;
};

struct dynamo_check {
	struct traced_run runs[2];
	struct map numbers;  // for each line, and each dtype and shape, a number
	struct arena *arena; // for the labels
};

struct dynamo_check *dynamo_check_create(void)
{
	struct dynamo_check *check = xcalloc(1, sizeof(*check));
	check->arena = arena_create(NULL);
	return check;
}

void dynamo_check_destroy(struct dynamo_check *check)
{
	if (!check)
		return;
	for (size_t r = 0; r < ARRAY_SIZE(check->runs); r++) {
		for (size_t c = 0; c < check->runs[r].n_calls; c++) {
			struct traced_call *call = &check->runs[r].calls[c];
			for (size_t i = 0; i < call->trace.count; i++)
				free(call->trace.items[i].samples);
			free(call->trace.items);
			free(call->labels.items);
		}
		free(check->runs[r].calls);
	}
	map_deinit(&check->numbers);
	arena_release(check->arena);
	free(check);
}

static int64_t number_for(struct dynamo_check *check, const char *key)
{
	map_add(&check->numbers, key);
	return map_get(&check->numbers, key);
}

static int64_t line_number(struct dynamo_check *check, const char *file, int64_t line)
{
	auto_free char *key = xasprintf("%s:%lld", file, (long long)line);
	return number_for(check, key);
}

static void add_fingerprint(struct dynamo_check *check, struct traced_call *call,
			    struct tensor *tensor, const struct trace_message *message)
{
	auto_free char *shape =
		numbers_in_words((struct numbers){ tensor->sizes, (size_t)tensor->n_dims });
	auto_free char *form = xasprintf("%s %s", tensor->dtype->name, shape);
	struct tensor real = tensor_as_real(tensor);
	int64_t count = tensor_count(&real);
	size_t n_samples = (size_t)MIN(count, FINGERPRINT_SAMPLES);
	struct fingerprint *print = append(call->trace.items, call->trace.count);
	*print = (struct fingerprint){
		.is_input = message->line < 0,
		.is_output = message->output,
		.line = line_number(check, message->file, message->line),
		.form = (uint64_t)number_for(check, form),
		.tolerance = tolerance_between_runs(real.dtype),
		.samples = xcalloc(n_samples, sizeof(double)),
		.n_samples = n_samples,
	};
	tensor_digest(tensor, &print->digest);
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "%s", form);
	for (size_t i = 0; i < n_samples; i++) {
		int64_t at =
			n_samples > 1 ? (int64_t)i * (count - 1) / (int64_t)(n_samples - 1) : 0;
		tensor_load(&real, at, 1, &print->samples[i]);
		if (i < 3 && at == (int64_t)i)
			buffer_printf(&words, "%s%g", i ? ", " : ", starting ", print->samples[i]);
	}
	struct call_site site = message->call ? *message->call : NO_SITE;
	site.file = arena_text(check->arena, site.file);
	*list_add(call->labels) =
		(struct label){ site, message->op, arena_text(check->arena, words.data) };
}

bool dynamo_check_begin_call(struct dynamo_check *check, bool second_run,
			     const struct trace_call_message *message)
{
	struct traced_run *run = &check->runs[second_run];
	bool fresh = message->fresh || !run->n_calls;
	run->truncated |= fresh && run->n_fingerprints >= MAX_FINGERPRINTS;
	if (fresh && !run->truncated)
		append(run->calls, run->n_calls)->site =
			line_number(check, message->file, message->line);
	return run->truncated;
}

void dynamo_check_take(struct dynamo_check *check, struct graphs *graphs, bool second_run,
		       pid_t pid, const struct trace_message *message)
{
	struct traced_run *run = &check->runs[second_run];
	auto_tensor struct tensor tensor = { 0 };
	auto_error struct error *err = remote_tensor(pid, message->tensor, &tensor);
	if (err)
		unchecked_leave_open(graphs, NO_SITE, NOBODY, what, err->message);
	if (tensor.dtype && run->n_calls && !run->truncated) {
		add_fingerprint(check, &run->calls[run->n_calls - 1], &tensor, message);
		run->n_fingerprints++;
	}
}

// The calls from one line, among the first `end` of a run.
static size_t count_calls(const struct traced_run *run, int64_t site, size_t end)
{
	size_t count = 0;
	for (size_t i = 0; i < end; i++)
		count += run->calls[i].site == site;
	return count;
}

// The same call in the second run; NULL unless its line called equally often in both.
static const struct traced_call *counterpart(const struct dynamo_check *check, size_t index)
{
	const struct traced_run *first = &check->runs[0];
	const struct traced_run *second = &check->runs[1];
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

// `uncompiled` may be NULL.
static void record_fault(struct graphs *graphs, const struct label *captured,
			 const struct label *uncompiled)
{
	auto_arena struct arena *arena = arena_create(NULL);
	struct divergence first = { graphs_place(graphs, captured->site, captured->op),
				    .tensor = -1 };
	struct finding finding = BLANK(finding);
	finding.verdict = fault_verdict(FAULT_CAPTURED);
	finding.fault = FAULT_CAPTURED;
	finding.stage = STAGE_DYNAMO;
	finding.culprit = &first.place;
	finding.first_divergence = &first;
	finding.call = first.place.call;
	finding.captured = captured->words;
	finding.uncompiled = uncompiled ? uncompiled->words : "";
	explain_finding(&finding, arena);
	if (graphs_take_python_fault(graphs, &first.place))
		capture_add_finding(graphs->capture, &finding);
}

void dynamo_check_judge(const struct dynamo_check *check, struct graphs *graphs)
{
	const struct traced_run *first = &check->runs[0];
	if (first->truncated || check->runs[1].truncated)
		unchecked_note(graphs, NO_SITE, NOBODY, what,
			       "only the earlier calls of a long run are aligned");
	if (!first->n_calls)
		unchecked_note(graphs, NO_SITE, NOBODY, what,
			       "no call of torch.compile was recognised");
	for (size_t i = 0; i < first->n_calls; i++) {
		const struct traced_call *call = &first->calls[i];
		const struct traced_call *other = counterpart(check, i);
		if (!other) {
			unchecked_note(graphs, NO_SITE, NOBODY, what,
				       "with compilation off, the script made other calls");
			continue;
		}
		struct alignment alignment = align(&call->trace, &other->trace);
		const struct label *captured = list_at(call->labels, alignment.captured);
		if (alignment.result == ALIGNMENT_FAULT && captured) {
			record_fault(graphs, captured,
				     list_at(other->labels, alignment.uncompiled));
			return;
		}
		if (alignment.result != ALIGNMENT_AGREES)
			unchecked_note(
				graphs, captured ? captured->site : NO_SITE,
				captured ? captured->op : NOBODY, what,
				"the two runs differ here, but so did what they started from");
	}
}
