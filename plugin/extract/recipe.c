#include "extract/recipe.h"

#include "capture/folder.h"
#include "capture/mapped.h"
#include "capture/remedy.h"
#include "util/json.h"
#include "util/path.h"

struct recipe_file {
	LIST(struct node) nodes;
	struct module_classes classes;
	struct texts lines;
	struct texts unspelled;
	struct json_t *environment;
	struct texts autocast; // the arguments of each torch.autocast()
	bool dynamic;
	bool grad;
	const bool *fullgraph;
};

static bool read_piece(const json_t *json, struct arena *arena, void *ret)
{
	struct piece *piece = ret;
	if (json_is_string(json))
		piece->text = arena_text(arena, json_string_value(json));
	piece->node = (size_t)json_integer_value(json);
	return json_is_string(json) || json_is_integer(json);
}

// The file has a dtype under each device's name.
static bool read_autocast(const json_t *json, struct arena *arena, void *ret)
{
	struct texts *arguments = ret;
	arena_list(arena, *arguments, json_object_size(json));
	const char *device;
	json_t *dtype;
	json_object_foreach ((json_t *)json, device, dtype)
		if (json_is_string(dtype))
			arguments->items[arguments->count++] = arena_printf(
				arena, "\"%s\", dtype=%s", device, json_string_value(dtype));
	return json_is_object(json) || json_is_null(json);
}

// Only the agent writes a recipe.
static const struct type piece_type = { TYPE_CUSTOM, sizeof(struct piece), .read = read_piece };
static const struct type autocast_type = { TYPE_CUSTOM, sizeof(struct texts),
					   .read = read_autocast };

// clang-format off
static RECORD_TYPE(node_tensor,
	FIELD(node_tensor, dtype),
	FIELD(node_tensor, shape),
	NULLABLE(node_tensor, strides),
	FIELD(node_tensor, device),
	FIELD(node_tensor, requires_grad),
	FIELD(node_tensor, low),
	FIELD_AS(node_tensor, high, "high", POINTER_TO(&integer_type)),
	FIELD_AS(node_tensor, is_signed, "signed", &flag_type),
	FIELD(node_tensor, exponent),
	NULLABLE(node_tensor, storage),
	FIELD(node_tensor, offset));

static RECORD_TYPE(node,
	FIELD(node, name),
	NULLABLE(node, op_index),
	LISTED(node, code, piece),
	FIELD(node, unspelled),
	FIELD(node, statement),
	FIELD(node, mutates),
	FIELD(node, random),
	FIELD(node, returned),
	FIELD(node, unbreakable),
	FIELD(node, modules),
	NESTED(node, tensor, node_tensor),
	FIELD(node, literal),
	FIELD(node, integer),
	FIELD(node, holds_tensors));

static RECORD_TYPE(module_class,
	FIELD(module_class, name),
	FIELD(module_class, line),
	FIELD(module_class, needs_model),
	FIELD(module_class, library),
	FIELD(module_class, unbreakable));

static RECORD_TYPE(recipe_file,
	LISTED(recipe_file, nodes, node),
	LISTED(recipe_file, classes, module_class),
	FIELD_AS(recipe_file, fullgraph, "fullgraph", POINTER_TO(&flag_type)),
	FIELD(recipe_file, lines),
	FIELD(recipe_file, unspelled),
	FIELD(recipe_file, environment),
	FIELD_AS(recipe_file, autocast, "autocast", &autocast_type),
	FIELD(recipe_file, dynamic),
	FIELD(recipe_file, grad));
// clang-format on

static bool is_of_call(const struct recipe *recipe, int64_t graph, int64_t call)
{
	return graph == recipe->finding->call.graph && call == recipe->finding->call.number;
}

static struct error *load_file(const struct recipe *recipe, const char *capture,
			       struct recipe_file *ret)
{
	const struct saved_recipe *saved = remedy_find_recipe(recipe->report, recipe->finding);
	if (!saved)
		return error_format("the capture does not describe its call; see what the report"
				    " lists as not checked");
	auto_buffer struct buffer text = { 0 };
	TRY(folder_read_inside(capture, saved->path, &text));
	return error_prefix(record_parse(&recipe_file_type, buffer_text(&text), text.length,
					 READ_STORED, recipe->arena, ret),
			    "%s is damaged", saved->path);
}

static struct error *link_node(struct recipe *recipe, size_t number)
{
	struct node *node = &recipe->nodes[number];
	node->is_op = node_has_code(node) || *node->unspelled;
	node->inputs = arena_alloc(recipe->arena, node->code.count, sizeof(*node->inputs));
	foreach (class, node->modules)
		if (!list_at(recipe->classes, *class))
			return error_format("the recipe is damaged: node %zu is in no known module",
					    number);
	bool reads_tensors = false;
	foreach (piece, node->code) {
		if (piece->text)
			continue;
		if (piece->node >= number)
			return error_format("the recipe is damaged: node %zu reads a later one",
					    number);
		node->inputs[node->n_inputs++] = piece->node;
		reads_tensors |= recipe->nodes[piece->node].tensor != NULL;
	}
	node->is_state = node_has_code(node) && !reads_tensors && !node->tensor &&
			 !*node->literal && !node->holds_tensors && !node->mutates;
	return NULL;
}

size_t recipe_find(const struct recipe *recipe, const struct place *place)
{
	int64_t op = place_or_nowhere(place)->op_index;
	for (size_t n = 0; op >= 0 && n < recipe->n_nodes; n++)
		if (recipe->nodes[n].is_op && recipe->nodes[n].op_index == op)
			return n;
	return recipe->n_nodes;
}

static void mark_op(const struct recipe *recipe, int64_t op, bool *flags)
{
	for (size_t n = 0; op >= 0 && n < recipe->n_nodes; n++)
		flags[n] |= recipe->nodes[n].is_op && recipe->nodes[n].op_index == op;
}

bool *recipe_repeats(const struct recipe *recipe, const struct place *place)
{
	bool *flags = xcalloc(recipe->n_nodes, sizeof(bool));
	if (!place)
		return flags;
	mark_op(recipe, place->op_index, flags);
	foreach (call, recipe->report->calls) {
		if (!is_of_call(recipe, call->key.graph, call->key.number))
			continue;
		foreach (op, call->ops)
			if (place_same_site(op, place))
				mark_op(recipe, op->op_index, flags);
	}
	return flags;
}

size_t recipe_count_ops(const struct recipe *recipe, const bool *flags)
{
	size_t count = 0;
	int64_t last = -1;
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		count += flags[n] && recipe->nodes[n].op_index != last;
		last = flags[n] ? recipe->nodes[n].op_index : last;
	}
	return count;
}

// An op on a tensor subclass is several nodes.
static void blame(struct recipe *recipe, const struct place *place)
{
	size_t first = recipe_find(recipe, place);
	for (size_t n = first; n < recipe->n_nodes; n++)
		recipe->nodes[n].at_fault |=
			recipe->nodes[n].is_op &&
			recipe->nodes[n].op_index == recipe->nodes[first].op_index;
}

static void add_setting(struct recipe *recipe, enum setting_kind kind, const char *text,
			bool essential)
{
	*append(recipe->settings, recipe->n_settings) = (struct setting){ kind, text, essential };
}

static void take_settings(struct recipe *recipe, const struct recipe_file *file)
{
	foreach (line, file->lines)
		add_setting(recipe, SETTING_LINE, *line, false);
	foreach (arguments, file->autocast)
		add_setting(recipe, SETTING_AUTOCAST, *arguments, false);
	if (file->dynamic)
		add_setting(recipe, SETTING_DYNAMIC, NULL, false);
	if (file->grad)
		add_setting(recipe, SETTING_GRAD, NULL, recipe->backward);
	recipe->unspelled = file->unspelled;
}

static void take_environment(struct recipe *recipe, json_t *variables)
{
	auto_json json_t *none = json_object();
	bool any = json_object_size(variables) > 0;
	recipe->orders.environment = arena_keep_json(recipe->arena, any ? variables : none);
	// An object of strings is the same in JSON and in Python.
	auto_free char *dict = any ? json_dumps(variables, 0) : NULL;
	recipe->environment = dict ? arena_text(recipe->arena, dict) : NULL;
}

static struct error *add_file(struct recipe *recipe, const char *capture,
			      const struct saved_storage *storage)
{
	struct mapped file;
	TRY(mapped_init(&file, capture, storage->path));
	auto_free char *path = xasprintf("%s/%s", capture, storage->path);
	auto_free char *whole = realpath(path, NULL);
	*list_add(recipe->orders.files) = (struct input_file){
		.path = path_bytes(whole ? whole : "", recipe->arena),
		.start = (int64_t)file.start,
		.end = (int64_t)file.length,
	};
	mapped_deinit(&file);
	return NULL;
}

static struct error *find_data(struct recipe *recipe, const char *capture)
{
	foreach (storage, recipe->report->storages)
		if (is_of_call(recipe, storage->graph, storage->call) && *storage->path &&
		    storage->number == (int64_t)recipe->orders.files.count)
			TRY(add_file(recipe, capture, storage));
	recipe->has_data = true;
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		const struct node_tensor *tensor = recipe->nodes[n].tensor;
		if (tensor && !node_has_code(&recipe->nodes[n]))
			recipe->has_data &= (size_t)tensor->storage < recipe->orders.files.count;
	}
	return NULL;
}

struct error *recipe_init(struct recipe *recipe, const char *capture, const struct report *report,
			  size_t number)
{
	const struct finding *finding = list_at(report->findings, number - 1);
	*recipe = (struct recipe){
		.report = report,
		.finding = finding,
		.arena = arena_create(NULL),
	};
	if (!finding)
		return error_format("the report has no finding %zu", number);
	TRY(remedy_check_finding(finding));
	struct recipe_file file = { 0 };
	TRY(load_file(recipe, capture, &file));
	recipe->backward = finding->call.phase == PHASE_BACKWARD &&
			   !place_or_nowhere(finding->culprit)->itself;
	recipe->classes = file.classes;
	recipe->fullgraph = file.fullgraph;
	recipe->nodes = file.nodes.items;
	recipe->n_nodes = file.nodes.count;
	for (size_t n = 0; n < recipe->n_nodes; n++)
		TRY(link_node(recipe, n));
	blame(recipe, finding->culprit ? finding->culprit : finding->at);
	if (!finding->culprit)
		foreach (op, finding->ops)
			blame(recipe, op);
	take_settings(recipe, &file);
	take_environment(recipe, file.environment);
	return find_data(recipe, capture);
}

void recipe_deinit(struct recipe *recipe)
{
	free(recipe->settings);
	free(recipe->orders.files.items);
	arena_release(recipe->arena);
}
