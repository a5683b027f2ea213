#include "capture/journal.h"

#include "util/json.h"

#include <string.h>

struct journal {
	struct arena *arena;
	// Its run and its lists, which are on the heap, in the order of the records. `tensors` has
	// the inner values too, so that an id is a position.
	struct report all;
};

#define IN(list, type) &type##_type, offsetof(struct report, list)

static const struct kind {
	const char *name;
	const struct type *type; // of the items of its list; NULL if it has none
	size_t list;
	bool updates;
} kinds[N_RECORD_KINDS] = {
	[RECORD_RUN] = { .name = "run" },
	[RECORD_SOURCE] = { "source", IN(files, source_file), false },
	[RECORD_GRAPH] = { "graph", IN(graphs, graph_file), false },
	[RECORD_CODE] = { "code", IN(code, graph_code), false },
	[RECORD_CALL] = { "call", IN(calls, call), false },
	[RECORD_TENSOR] = { "tensor", IN(tensors, tensor_record), false },
	[RECORD_LAUNCH] = { "launch", IN(saved_launches, saved_launch), false },
	[RECORD_INPUT] = { "input", IN(inputs, saved_input), false },
	[RECORD_RECIPE] = { "recipe", IN(recipes, saved_recipe), false },
	[RECORD_STORAGE] = { "storage", IN(storages, saved_storage), false },
	[RECORD_FINDING] = { "finding", IN(findings, finding), false },
	[RECORD_UNCHECKED] = { "unchecked", IN(unchecked, unchecked), false },
	[RECORD_NOT_FINITE] = { "not_finite", IN(not_finite, not_finite), false },
	[RECORD_PROCESS] = { "process", IN(processes, process), false },
	[RECORD_CALL_UPDATE] = { "call_update", IN(calls, call), true },
	[RECORD_TENSOR_UPDATE] = { "tensor_update", IN(tensors, tensor_record), true },
	[RECORD_LAUNCH_UPDATE] = { "launch_update", IN(saved_launches, saved_launch), true },
	[RECORD_INPUT_UPDATE] = { "input_update", IN(inputs, saved_input), true },
	[RECORD_PROCESS_UPDATE] = { "process_update", IN(processes, process), true },
	[RECORD_FILE] = { .name = "file" },
};

static bool owns_list(const struct kind *kind)
{
	return kind->type && !kind->updates;
}

static struct any_list get_list(const struct report *report, const struct kind *kind)
{
	struct any_list list;
	memcpy(&list, (const char *)report + kind->list, sizeof(list));
	return list;
}

static void set_list(struct report *report, const struct kind *kind, struct any_list list)
{
	memcpy((char *)report + kind->list, &list, sizeof(list));
}

struct journal *journal_create(void)
{
	struct journal *journal = xcalloc(1, sizeof(*journal));
	*journal = (struct journal){ arena_create(NULL), BLANK(report) };
	return journal;
}

void journal_destroy(struct journal *journal)
{
	if (!journal)
		return;
	for (const struct kind *kind = kinds; kind < kinds + N_RECORD_KINDS; kind++)
		if (owns_list(kind))
			free(get_list(&journal->all, kind).items);
	arena_release(journal->arena);
	free(journal);
}

json_t *journal_line(enum record_kind kind, const struct type *type, const void *record)
{
	return json_pack("{s:o}", kinds[kind].name, record_write(type, record));
}

static struct error *add_to_list(struct journal *journal, const struct kind *kind,
				 const json_t *body)
{
	struct any_list list = get_list(&journal->all, kind);
	size_t size = kind->type->size;
	if (kind->updates) {
		size_t id = (size_t)field_integer(body, "id", -1);
		return id < list.count ? record_read(kind->type, body, READ_UPDATE, journal->arena,
						     list.items + id * size)
				       : NULL;
	}
	list.items = xgrow(list.items, list.count, size);
	struct error *err = record_read(kind->type, body, READ_STORED, journal->arena,
					list.items + list.count * size);
	list.count += !err;
	set_list(&journal->all, kind, list);
	return err;
}

struct error *journal_add(struct journal *journal, const json_t *line)
{
	void *only = json_object_iter((json_t *)line);
	const json_t *body = json_object_iter_value(only);
	if (json_object_size(line) != 1 || !json_is_object(body))
		return error_format("it is not a record");
	const char *name = json_object_iter_key(only);
	if (strcmp(name, kinds[RECORD_RUN].name) == 0)
		return record_read(&run_type, body, READ_UPDATE, journal->arena, &journal->all.run);
	for (const struct kind *kind = kinds; kind < kinds + N_RECORD_KINDS; kind++)
		if (kind->type && strcmp(name, kind->name) == 0)
			return add_to_list(journal, kind, body);
	return NULL;
}

struct error *journal_parse(struct journal *journal, const char *text, size_t length)
{
	const char *end = text + length;
	size_t number = 1;
	for (const char *stop; (stop = memchr(text, '\n', (size_t)(end - text))); number++) {
		json_error_t problem;
		auto_json json_t *line = json_loadb(text, (size_t)(stop - text), 0, &problem);
		TRY(error_prefix(line ? journal_add(journal, line)
				      : error_format("%s", problem.text),
				 "line %zu", number));
		text = stop + 1;
	}
	return NULL;
}

const struct run *journal_run(const struct journal *journal)
{
	return &journal->all.run;
}

bool journal_has_findings(const struct journal *journal)
{
	return journal->all.findings.count > 0;
}

// The gravest first; within a verdict, in the order that they were found.
static void rank_findings(struct report *report, const struct report *all)
{
	report->findings.count = 0;
	for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++)
		foreach (finding, all->findings)
			if (finding->verdict == verdict)
				report->findings.items[report->findings.count++] = *finding;
}

static void part_tensors(struct report *report, const struct report *all)
{
	report->tensors.count = 0;
	arena_list(report->arena, report->inner_values, all->tensors.count);
	foreach (tensor, all->tensors) {
		struct tensor_records *list =
			tensor->kind == TENSOR_INNER ? &report->inner_values : &report->tensors;
		list->items[list->count++] = *tensor;
	}
}

// For a run with no finding to take it from.
static const struct divergence *first_divergence(const struct report *report)
{
	foreach (tensor, report->tensors)
		if (tensor->out_of_tolerance)
			return arena_new(report->arena, tensor_record_divergence(tensor));
	return NULL;
}

struct report *journal_report(const struct journal *journal)
{
	struct report *report = report_create(journal->arena);
	report->format = CAPTURE_FORMAT;
	report->run = journal->all.run;
	for (const struct kind *kind = kinds; kind < kinds + N_RECORD_KINDS; kind++) {
		if (!owns_list(kind))
			continue;
		struct any_list list = get_list(&journal->all, kind);
		list.items = arena_copy(report->arena, list.items, list.count, kind->type->size);
		set_list(report, kind, list);
	}
	if (!report->processes.count)
		report->processes.items = NULL;
	rank_findings(report, &journal->all);
	part_tensors(report, &journal->all);

	report->verdict = ledger_judge(report_summarise_own(report), 0).verdict;
	report->faithful = true;
	foreach (call, report->calls)
		report->faithful &= call->faithful || !call_is_finished(call);
	const struct finding *gravest = list_at(report->findings, 0);
	report->first_divergence = gravest ? gravest->first_divergence : first_divergence(report);
	if (gravest) {
		report->culprit = gravest->culprit;
		report->sources = gravest->sources;
	}
	return report;
}
