#include "examine/graphs.h"

#include "util/text.h"

#include <string.h>

static const struct {
	const char *kind;
	const char *suffix;
} source_suffixes[] = {
	{ "cpp", "cpp" },
	{ "triton", "py" },
	{ "other", "txt" },
};

void graphs_init(struct graphs *graphs, struct capture *capture)
{
	// As text, like the paths that it is compared with.
	auto_free char *folder = getcwd(NULL, 0);
	*graphs = (struct graphs){
		.capture = capture,
		.folder = folder ? text_valid(folder) : NULL,
		.said = json_object(),
	};
}

void graphs_deinit(struct graphs *graphs)
{
	for (size_t i = 0; i < graphs->n_graphs; i++) {
		struct graph *graph = graphs->items[i];
		for (size_t p = 0; p < ARRAY_SIZE(graph->phases); p++) {
			json_decref(graph->phases[p].launches);
			json_decref(graph->phases[p].code);
			json_decref(graph->phases[p].signatures);
			json_decref(graph->phases[p].found);
			json_decref(graph->phases[p].outputs);
			free(graph->phases[p].histories);
		}
		json_decref(graph->ops);
		free(graph);
	}
	free(graphs->items);
	free(graphs->folder);
	json_decref(graphs->said);
	ledger_deinit(&graphs->ledger);
}

const char *phase_name(const struct phase *phase)
{
	return phase->backward ? "backward" : "forward";
}

const char *phase_kernel(const struct phase *phase, int64_t launch)
{
	return json_string_value(field(json_array_get(phase->launches, (size_t)launch), "name"));
}

struct deviation *phase_history(struct phase *phase, const json_t *output)
{
	auto_free char *key = xasprintf("%s %lld", field_string(output, "role"),
					(long long)field_integer(output, "position", 0));
	if (field(phase->outputs, key))
		return &phase->histories[field_integer(phase->outputs, key, 0)];
	json_object_set_new(phase->outputs, key, json_integer((json_int_t)phase->n_histories));
	return append(phase->histories, phase->n_histories);
}

struct phase *graphs_find(const struct graphs *graphs, const json_t *message)
{
	int64_t number = field_integer(message, "graph", -1);
	for (size_t i = graphs->n_graphs; i-- > 0;)
		if (graphs->items[i]->number == number)
			return &graphs->items[i]->phases[field_flag(message, "backward")];
	return NULL;
}

const json_t *graphs_launch(const struct graphs *graphs, const json_t *launch)
{
	const struct phase *phase = graphs_find(graphs, launch);
	return json_array_get(field(phase ? phase->code : NULL, "launches"),
			      (size_t)field_integer(launch, "launch", -1));
}

void graphs_add_graph(struct graphs *graphs, const json_t *message)
{
	struct graph *graph = xcalloc(1, sizeof(*graph));
	graph->number = field_integer(message, "graph", 0);
	graph->ops = json_incref(field(message, "ops"));
	for (size_t p = 0; p < ARRAY_SIZE(graph->phases); p++)
		graph->phases[p] = (struct phase){ .graph = graph,
						   .backward = p == 1,
						   .signatures = json_object(),
						   .outputs = json_object(),
						   .found = json_object() };
	// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
	*append(graphs->items, graphs->n_graphs) = graph;

	auto_free char *name = xasprintf("%lld-dynamo.py", (long long)graph->number);
	json_t *path =
		capture_add_text(graphs->capture, "graphs", name, field_string(message, "source"));
	capture_record(graphs->capture, "graph",
		       json_pack("{s:I, s:o}", "graph", (json_int_t)graph->number, "path", path));
}

static json_t *add_code_file(struct graphs *graphs, const struct phase *phase, const char *folder,
			     const char *stem, const char *suffix, const char *text)
{
	if (!*text)
		return json_null();
	auto_free char *name = xasprintf("%lld-%s-%s.%s", (long long)phase->graph->number,
					 phase_name(phase), stem, suffix);
	return capture_add_text(graphs->capture, folder, name, text);
}

// What ties each launch's lines to the user's ops. It is bulky, so it stays out of the report.
static json_t *add_origins(struct graphs *graphs, const struct phase *phase,
			   const json_t *message)
{
	json_t *launches = json_array();
	size_t i;
	json_t *launch;
	json_array_foreach (field(message, "launches"), i, launch) {
		json_t *kept = json_object();
		fields_copy(kept, launch,
			    (const char *const[]){ "line", "argtypes", "taps", "stores", NULL });
		json_array_append_new(launches, kept);
	}
	auto_json json_t *origins =
		json_pack("{s:O?, s:O?, s:o}", "ops", phase->graph->ops, "options",
			  field(message, "options"), "launches", launches);
	auto_free char *text = json_dumps(origins, JSON_COMPACT | JSON_ENSURE_ASCII);
	return add_code_file(graphs, phase, "graphs", "origins", "json", text);
}

void graphs_add_code(struct graphs *graphs, struct phase *phase, json_t *message)
{
	json_decref(phase->code);
	phase->code = json_incref(message);
	json_decref(phase->launches);
	phase->launches = json_array();
	auto_json json_t *paths = json_object();
	size_t i;
	json_t *launch;
	json_array_foreach (field(message, "launches"), i, launch) {
		const char *name = field_string(launch, "name");
		const char *kind = field_string(launch, "kind");
		for (size_t s = 0; s < ARRAY_SIZE(source_suffixes); s++)
			if (strcmp(kind, source_suffixes[s].kind) == 0 && !field(paths, name))
				json_object_set_new(paths, name,
						    add_code_file(graphs, phase, "kernels", name,
								  source_suffixes[s].suffix,
								  field_string(launch, "source")));
		json_array_append_new(phase->launches,
				      json_pack("{s:s, s:s, s:O?, s:b}", "name", name, "kind", kind,
						"path", field(paths, name), "atomic",
						field_flag(launch, "atomic")));
		phase->has_triton |= strcmp(kind, "triton") == 0;
	}
	json_t *lowered = add_code_file(graphs, phase, "graphs", "lowered", "py",
					field_string(message, "lowered"));
	json_t *wrapper = add_code_file(graphs, phase, "graphs", "wrapper", "py",
					field_string(message, "source"));
	capture_record(graphs->capture, "code",
		       json_pack("{s:I, s:s, s:b, s:o, s:o, s:o, s:O}", "graph",
				 (json_int_t)phase->graph->number, "phase", phase_name(phase),
				 "cached", field_flag(message, "cached"), "lowered", lowered,
				 "wrapper", wrapper, "origins",
				 add_origins(graphs, phase, message), "launches",
				 phase->launches));

	phase->stale = field_flag(message, "cached") && field_flag(message, "differs");
	if (field_flag(message, "unplanned")) {
		auto_json json_t *place = json_object();
		fields_copy(place, message, (const char *const[]){ "graph", "backward", NULL });
		graphs_unchecked(graphs, place, "the values inside it",
				  "compiling it again gave other code, so its buffers cannot be"
				  " matched with ops");
	}
}

void graphs_add_recipe(struct graphs *graphs, struct graph *graph, const json_t *message)
{
	graph->recipe_call = field_integer(message, "call", 0);
	auto_free char *name = xasprintf("%lld-call-%lld.json", (long long)graph->number,
					 (long long)graph->recipe_call);
	auto_free char *text = json_dumps(field(message, "recipe"), JSON_COMPACT);
	json_t *entry =
		json_pack("{s:o}", "path",
			  capture_add_text(graphs->capture, "recipes", name, text ? text : ""));
	fields_copy(entry, message, (const char *const[]){ "graph", "call", NULL });
	capture_record(graphs->capture, "recipe", entry);
	json_t *machine = json_object();
	fields_copy(machine, field(message, "machine"),
		    (const char *const[]){ "processor", "compiler", "gpu", "triton", NULL });
	capture_record(graphs->capture, "run", machine);
}

void graphs_note_cuda_graph(struct graphs *graphs, struct phase *phase, const json_t *message)
{
	bool replayed = strcmp(field_string(message, "how"), "replayed") == 0;
	*(replayed ? &phase->replayed_call : &phase->recorded_call) =
		field_integer(message, "call", 0);
	graphs->calls_replayed += replayed;
	graphs_unchecked(
		graphs, message,
		replayed ? "the buffers of this and other calls that a CUDA graph replayed"
			 : "the buffers of this and other calls that a CUDA graph recorded",
		"such calls are checked at their outputs");
}

const char *phase_cuda_graph(const struct phase *phase, int64_t call)
{
	if (call == phase->replayed_call)
		return "replayed";
	return call == phase->recorded_call ? "recorded" : NULL;
}

const char *graphs_treat_call(struct graphs *graphs, struct phase *phase, const json_t *message)
{
	struct graph *graph = phase->graph;
	const char *signature = field_string(message, "signature");
	const char *treatment = graph->random ? "reexamine" : "check";
	if (!field(phase->signatures, signature)) {
		json_object_set_new(phase->signatures, signature, json_true());
		treatment = "examine";
	} else if (phase->settled) {
		auto_json json_t *place =
			json_pack("{s:I, s:b}", "graph", (json_int_t)graph->number, "backward",
				  phase->backward);
		graphs_unchecked(graphs, place, "its later calls with the same shapes",
				  phase->settled);
		graphs->calls_skipped++;
		treatment = "skip";
	}
	return treatment;
}

const char *graphs_add_source(struct graphs *graphs, const char *path)
{
	const char *shown = path;
	size_t length = graphs->folder ? strlen(graphs->folder) : 0;
	if (length > 1 && strncmp(path, graphs->folder, length) == 0 && path[length] == '/')
		shown = path + length + 1;
	capture_add_source(graphs->capture, path, shown);
	return shown;
}

static void set_line(struct graphs *graphs, json_t *place, const json_t *from)
{
	const char *path = field_string(from, "file");
	json_object_set_new(place, "file",
			    json_text(*path ? graphs_add_source(graphs, path) : NULL));
	fields_copy(place, from, (const char *const[]){ "line", NULL });
}

json_t *graphs_place(struct graphs *graphs, const json_t *call, int64_t op)
{
	const struct phase *phase = graphs_find(graphs, call);
	const json_t *described = phase ? json_array_get(phase->graph->ops, (size_t)op) : NULL;
	json_t *place = json_object();
	fields_copy(place, described, (const char *const[]){ "op", NULL });
	set_line(graphs, place, field(described, "file") ? described : call);
	json_object_set_new(place, "module", json_string(field_string(described, "module")));
	json_object_set_new(place, "phase",
			    json_text(phase && field(call, "backward") ? phase_name(phase) : NULL));
	fields_copy(place, call, (const char *const[]){ "graph", "call", NULL });
	json_object_set_new(place, "op_index", described ? json_integer(op) : json_null());
	return place;
}

// Consumes `note`.
static void record_note(struct graphs *graphs, const json_t *place, json_t *owned)
{
	auto_json json_t *note = owned;
	json_object_update_new(note, graphs_place(graphs, place, field_integer(place, "op", -1)));
	// The same trouble in a later call is not news.
	auto_json json_t *identity = json_copy(note);
	json_object_del(identity, "call");
	auto_free char *key = json_dumps(identity, JSON_COMPACT);
	if (field(graphs->said, key))
		return;
	json_object_set_new(graphs->said, key, json_true());
	capture_record(graphs->capture, "unchecked", take(note));
}

static json_t *make_note(const char *what, const char *why, bool essential)
{
	return json_pack("{s:o, s:o, s:b}", "what", json_text(what), "why", json_text(why),
			 "essential", essential);
}

void graphs_unchecked(struct graphs *graphs, const json_t *place, const char *what,
		       const char *why)
{
	record_note(graphs, place, make_note(what, why, false));
}

static struct ledger_entry entry_of(const json_t *call)
{
	return (struct ledger_entry){ field_integer(call, "graph", -1),
				      field_integer(call, "call", 0),
				      field_flag(call, "backward") };
}

void graphs_open(struct graphs *graphs, const json_t *call)
{
	ledger_open(&graphs->ledger, entry_of(call));
}

void graphs_close(struct graphs *graphs, const json_t *call)
{
	ledger_remove(&graphs->ledger, entry_of(call));
}

void graphs_leave_open(struct graphs *graphs, const json_t *place, const char *what,
			const char *why)
{
	json_t *note = make_note(what, why, true);
	fields_copy(note, place, (const char *const[]){ "remedy", NULL });
	record_note(graphs, place, note);
	// The report has it from here on, and nothing takes it out of there.
	graphs_close(graphs, place);
	struct ledger_entry graph = { .graph = entry_of(place).graph };
	ledger_remove(&graphs->ledger, graph);
}

void graphs_leave_all_open(struct graphs *graphs)
{
	while (graphs->ledger.count) {
		struct ledger_entry entry = graphs->ledger.pending[0];
		auto_json json_t *place = json_pack("{s:I, s:b}", "graph", (json_int_t)entry.graph,
						    "backward", entry.backward);
		if (entry.call)
			json_object_set_new(place, "call", json_integer(entry.call));
		graphs_leave_open(graphs, place, "its results",
				   entry.call ? "the run ended before they had been compared"
					      : "it was compiled, and no call of it was seen");
	}
}
