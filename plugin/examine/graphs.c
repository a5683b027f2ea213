#include "examine/graphs.h"

#include "util/text.h"

#include <string.h>

void graphs_init(struct graphs *graphs)
{
	// As text, like the paths that it is compared with.
	auto_free char *folder = getcwd(NULL, 0);
	*graphs = (struct graphs){ .folder = folder ? text_valid(folder) : NULL };
}

void graphs_deinit(struct graphs *graphs)
{
	for (size_t i = 0; i < graphs->all.count; i++) {
		struct graph *graph = graphs->all.items[i];
		for (size_t p = 0; p < ARRAY_SIZE(graph->phases); p++) {
			arena_release(graph->phases[p].arena);
			arena_release(graph->phases[p].latest_arena);
			map_deinit(&graph->phases[p].traced);
		}
		histories_deinit(&graph->histories);
		arena_release(graph->arena);
		free(graph);
	}
	free(graphs->all.items);
	free(graphs->folder);
	map_deinit(&graphs->unchecked);
	map_deinit(&graphs->python_faults);
	ledger_deinit(&graphs->ledger);
}

struct graph_phase *graphs_find(const struct graphs *graphs, struct call_key call)
{
	for (size_t i = graphs->all.count; i-- > 0;)
		if (graphs->all.items[i]->number == call.graph)
			return &graphs->all.items[i]->phases[call.phase == PHASE_BACKWARD];
	return NULL;
}

const struct code_launch *phase_launch(const struct graph_phase *phase, int64_t launch)
{
	return phase ? list_at(phase->code.launches, launch) : NULL;
}

const char *phase_kernel(const struct graph_phase *phase, int64_t launch)
{
	const struct code_launch *found = phase_launch(phase, launch);
	return found ? found->name : NULL;
}

enum cuda_graph phase_cuda_graph(const struct graph_phase *phase, int64_t call)
{
	if (call == phase->replayed_call)
		return CUDA_GRAPH_REPLAYED;
	return call == phase->recorded_call ? CUDA_GRAPH_RECORDED : CUDA_GRAPH_NONE;
}

void graphs_add_graph(struct graphs *graphs, const struct graph_message *message,
		      struct arena *arena)
{
	struct graph *graph = xcalloc(1, sizeof(*graph));
	*graph = (struct graph){
		.number = message->graph,
		.ops = message->ops,
		.arena = arena_hold(arena),
		.phases = { { graph, PHASE_FORWARD, .history = &graph->histories.forward },
			    { graph, PHASE_BACKWARD, .history = &graph->histories.backward } },
	};
	// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
	*list_add(graphs->all) = graph;

	auto_free char *name = xasprintf("%lld-dynamo.py", (long long)graph->number);
	const char *path = capture_add_text(graphs->capture, "graphs", name, message->source);
	capture_add_graph(graphs->capture, &(struct graph_file){ graph->number, path });
}

static const char *add_code_file(struct graphs *graphs, const struct graph_phase *phase,
				 const char *folder, const char *stem, const char *suffix,
				 const char *text)
{
	if (!*text)
		return "";
	auto_free char *name = xasprintf("%lld-%s-%s.%s", (long long)phase->graph->number,
					 phase_name(phase->phase), stem, suffix);
	return capture_add_text(graphs->capture, folder, name, text);
}

static const char *add_origins(struct graphs *graphs, const struct graph_phase *phase,
			       struct arena *arena)
{
	struct origins origins = { .ops = phase->graph->ops, .options = phase->code.options };
	arena_list(arena, origins.launches, phase->code.launches.count);
	foreach (launch, phase->code.launches)
		origins.launches.items[origins.launches.count++] = launch->origins;
	auto_free char *text = record_format(&origins_type, &origins);
	return add_code_file(graphs, phase, "graphs", "origins", "json", text);
}

// A kernel that is launched more than once has one file.
static void add_kernels(struct graphs *graphs, const struct graph_phase *phase,
			struct graph_code *code)
{
	static const char *const suffixes[KERNEL_SUBGRAPH + 1] = {
		[KERNEL_CPP] = "cpp",
		[KERNEL_TRITON] = "py",
		[KERNEL_OTHER] = "txt",
	};
	auto_map struct map written = { 0 };
	foreach (launch, phase->code.launches) {
		const struct kernel_file *earlier =
			list_at(code->launches, map_get(&written, launch->name));
		const char *path = earlier ? earlier->path : "";
		if (!*path && suffixes[launch->kind])
			path = add_code_file(graphs, phase, "kernels", launch->name,
					     suffixes[launch->kind], launch->source);
		map_set(&written, launch->name, (int64_t)code->launches.count);
		code->launches.items[code->launches.count++] =
			(struct kernel_file){ launch->name, launch->kind, path, launch->atomic };
	}
}

void graphs_add_code(struct graphs *graphs, struct graph_phase *phase,
		     const struct code_message *message, struct arena *arena)
{
	arena_release(phase->arena);
	phase->arena = arena_hold(arena);
	phase->code = *message;
	foreach (launch, message->launches)
		phase->has_triton |= launch->kind == KERNEL_TRITON;

	auto_arena struct arena *scratch = arena_create(NULL);
	struct graph_code code = { phase->graph->number, phase->phase, .cached = message->cached };
	arena_list(scratch, code.launches, message->launches.count);
	add_kernels(graphs, phase, &code);
	code.lowered = add_code_file(graphs, phase, "graphs", "lowered", "py", message->lowered);
	code.wrapper = add_code_file(graphs, phase, "graphs", "wrapper", "py", message->source);
	code.origins = add_origins(graphs, phase, scratch);
	capture_add_code(graphs->capture, &code);
}

void graphs_add_recipe(struct graphs *graphs, struct graph *graph,
		       const struct recipe_message *message)
{
	graph->recipe_call = message->site.call.number;
	auto_free char *name = xasprintf("%lld-call-%lld.json", (long long)graph->number,
					 (long long)graph->recipe_call);
	auto_free char *text = record_format(&document_type, (const void *)&message->recipe);
	const char *path = capture_add_text(graphs->capture, "recipes", name, text ? text : "");
	capture_add_recipe(graphs->capture,
			   &(struct saved_recipe){ graph->number, graph->recipe_call, path });
	struct run run = capture_run(graphs->capture);
	run.machine = message->machine;
	capture_set_run(graphs->capture, &run);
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

bool graphs_take_python_fault(struct graphs *graphs, const struct place *place)
{
	auto_free char *key = xasprintf("%s:%lld", place->file, (long long)place->line);
	return map_add(&graphs->python_faults, key);
}

struct place graphs_place(struct graphs *graphs, struct call_site site, int64_t op)
{
	const struct graph_phase *phase = graphs_find(graphs, site.call);
	const struct op_origin *origin = phase ? op_origin_at(phase->graph->ops, op) : NULL;
	struct place place = nowhere;
	place.call = site.call;
	if (!phase)
		place.call.phase = PHASE_UNKNOWN;
	if (origin) {
		place.op = origin->op;
		place.module = origin->module;
		place.op_index = op;
	}
	bool has_line = origin && *origin->file;
	const char *file = has_line ? origin->file : site.file;
	place.file = *file ? graphs_add_source(graphs, file) : "";
	place.line = has_line ? origin->line : site.line;
	return place;
}

const struct place *graphs_new_place(struct graphs *graphs, struct call_site site, int64_t op,
				     struct arena *arena)
{
	return op == NOBODY ? NULL : arena_new(arena, graphs_place(graphs, site, op));
}

struct places graphs_places(struct graphs *graphs, struct call_site site, struct numbers ops,
			    struct arena *arena)
{
	struct places places;
	arena_list(arena, places, ops.count);
	foreach (op, ops)
		places.items[places.count++] = graphs_place(graphs, site, *op);
	return places;
}
