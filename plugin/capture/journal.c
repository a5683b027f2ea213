#include "capture/journal.h"

#include <string.h>

// Kinds of record that pile up in a list of the report.
static const struct {
	const char *kind;
	const char *list;
} lists[] = {
	{ "finding", "findings" }, { "unchecked", "unchecked" },
	{ "source", "files" },	   { "graph", "graphs" },
	{ "code", "code" },	   { "call", "calls" },
	{ "tensor", "tensors" },   { "launch", "saved_launches" },
	{ "input", "inputs" },	   { "recipe", "recipes" },
	{ "storage", "storages" },
};

struct journal {
	json_t *run;
	json_t *lists;
};

struct journal *journal_create(void)
{
	struct journal *journal = xcalloc(1, sizeof(*journal));
	journal->run = json_object();
	journal->lists = json_object();
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		json_object_set_new(journal->lists, lists[i].list, json_array());
	return journal;
}

void journal_destroy(struct journal *journal)
{
	if (!journal)
		return;
	json_decref(journal->run);
	json_decref(journal->lists);
	free(journal);
}

static json_t *journal_item(struct journal *journal, const char *list, const json_t *body)
{
	return json_array_get(field(journal->lists, list), (size_t)field_integer(body, "id", -1));
}

void journal_add(struct journal *journal, const char *kind, json_t *body)
{
	if (strcmp(kind, "run") == 0)
		json_object_update(journal->run, body);
	else if (strcmp(kind, "tensor_update") == 0)
		json_object_update(journal_item(journal, "tensors", body), body);
	else if (strcmp(kind, "launch_update") == 0)
		json_object_update(journal_item(journal, "saved_launches", body), body);
	else if (strcmp(kind, "input_update") == 0)
		json_object_update(journal_item(journal, "inputs", body), body);
	else if (strcmp(kind, "call_update") == 0)
		json_object_update(journal_item(journal, "calls", body), body);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (strcmp(kind, lists[i].kind) == 0)
			json_array_append(field(journal->lists, lists[i].list), body);
}

struct error *journal_parse(struct journal *journal, const char *text, size_t length)
{
	const char *end = text + length;
	size_t number = 1;
	for (const char *stop; (stop = memchr(text, '\n', (size_t)(end - text))); number++) {
		json_error_t problem;
		auto_json json_t *record = json_loadb(text, (size_t)(stop - text), 0, &problem);
		if (!record)
			return error_format("line %zu: %s", number, problem.text);
		void *only = json_object_iter(record);
		if (json_object_size(record) != 1 || !json_is_object(json_object_iter_value(only)))
			return error_format("line %zu is not a record", number);
		journal_add(journal, json_object_iter_key(only), json_object_iter_value(only));
		text = stop + 1;
	}
	return NULL;
}

json_t *journal_place(const json_t *tensor)
{
	static const char *const keys[] = { "op",    "file", "line",	 "module", "phase",
					    "graph", "call", "op_index", NULL };
	json_t *place = json_object();
	fields_copy(place, tensor, keys);
	return place;
}

json_t *journal_divergence_place(const json_t *tensor)
{
	json_t *place = journal_place(tensor);
	if (field_flag(tensor, "misread")) {
		json_object_update(place, field(tensor, "read_by"));
		json_object_set_new(place, "reads", journal_place(tensor));
		json_object_set(place, "written_by", field(tensor, "written_by"));
	}
	json_object_set(place, "tensor", field(tensor, "id"));
	return place;
}

static enum verdict verdict_named(const char *name)
{
	enum verdict verdict;
	return name && verdict_parse(name, &verdict) ? verdict : VERDICT_UNKNOWN;
}

static enum verdict verdict_of(const json_t *finding)
{
	return verdict_named(field_string(finding, "verdict"));
}

// The gravest first; within a verdict, in the order that they were found.
static json_t *ranked(const json_t *findings)
{
	json_t *sorted = json_array();
	for (int rank = 0; rank < VERDICT_COUNT; rank++) {
		size_t i;
		json_t *finding;
		json_array_foreach (findings, i, finding)
			if ((int)verdict_of(finding) == rank)
				json_array_append(sorted, finding);
	}
	return sorted;
}

// For a run with no finding to take it from.
static json_t *first_divergence(const json_t *tensors)
{
	size_t i;
	json_t *tensor;
	json_array_foreach (tensors, i, tensor)
		if (field_integer(tensor, "out_of_tolerance", 0) > 0 &&
		    strcmp(field_string(tensor, "kind"), "inner") != 0)
			return journal_divergence_place(tensor);
	return json_null();
}

static bool any_flag(const json_t *list, const char *key, bool wanted)
{
	size_t i;
	json_t *item;
	json_array_foreach (list, i, item)
		if (json_is_boolean(field(item, key)) && field_flag(item, key) == wanted)
			return true;
	return false;
}

// The results of the user's ops, or else the values inside those ops.
static json_t *tensors_of(const struct journal *journal, bool inner)
{
	json_t *chosen = json_array();
	size_t i;
	json_t *tensor;
	json_array_foreach (field(journal->lists, "tensors"), i, tensor)
		if ((strcmp(field_string(tensor, "kind"), "inner") == 0) == inner)
			json_array_append(chosen, tensor);
	return chosen;
}

struct run_summary journal_summarise(const json_t *report)
{
	struct run_summary run = {
		.open = any_flag(field(report, "unchecked"), "essential", true),
		.sound = field_flag(report, "complete") && !field(report, "trouble"),
	};
	size_t i;
	json_t *item;
	json_array_foreach (field(report, "findings"), i, item)
		run.found |= 1U << verdict_of(item);
	json_array_foreach (field(report, "ranks"), i, item) {
		const json_t *found = field(item, "found");
		for (size_t f = 0; f < json_array_size(found); f++)
			run.found |= 1U
				     << verdict_named(json_string_value(json_array_get(found, f)));
	}
	return run;
}

json_t *journal_report(const struct journal *journal)
{
	json_t *findings = ranked(field(journal->lists, "findings"));
	json_t *gravest = json_array_get(findings, 0);
	auto_json json_t *whole = json_copy(journal->run);
	json_object_del(whole, "ranks");
	json_object_update(whole, journal->lists);
	enum verdict verdict = ledger_judge(journal_summarise(whole), 0).verdict;

	json_t *report = json_pack("{s:i, s:s, s:b}", "format", CAPTURE_FORMAT, "verdict",
				   verdict_name(verdict), "faithful",
				   !any_flag(field(journal->lists, "calls"), "faithful", false));
	fields_copy(report, gravest, (const char *const[]){ "first_divergence", "culprit", NULL });
	if (!gravest)
		json_object_set_new(report, "first_divergence",
				    first_divergence(field(journal->lists, "tensors")));
	json_t *sources = field(gravest, "sources");
	json_object_set_new(report, "sources", sources ? json_incref(sources) : json_array());
	json_object_update_missing(report, journal->run);
	json_object_set_new(report, "findings", findings);
	json_object_update_missing(report, journal->lists);
	json_object_set_new(report, "tensors", tensors_of(journal, false));
	json_object_set_new(report, "inner_values", tensors_of(journal, true));
	return report;
}
