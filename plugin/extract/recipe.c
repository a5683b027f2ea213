#include "extract/recipe.h"

#include "capture/folder.h"
#include "capture/mapped.h"
#include "util/path.h"

#include <string.h>

static bool is_of_call(const json_t *entry, const json_t *finding)
{
	return json_equal(field(entry, "graph"), field(finding, "graph")) &&
	       json_equal(field(entry, "call"), field(finding, "call"));
}

static struct error *load_contents(struct recipe *recipe, const char *capture)
{
	if (field(recipe->finding, "exception"))
		return error_format("the call raised an exception, and such a call is not saved");
	if (strcmp(field_string(recipe->finding, "fault"), "number") == 0)
		return error_format("a repro compares tensors, and this result is no tensor");
	if (strcmp(field_string(recipe->finding, "verdict"), "crash") == 0)
		return error_format("the process died before its call could be saved");
	if (strcmp(field_string(recipe->finding, "stage"), "dynamo") == 0)
		return error_format("Dynamo captured the wrong graph, so the fault is not in the"
				    " graph; only the script's own source shows it");
	size_t i;
	json_t *entry;
	json_array_foreach (field(recipe->report, "recipes"), i, entry) {
		if (!is_of_call(entry, recipe->finding))
			continue;
		auto_buffer struct buffer text = { 0 };
		TRY(folder_read_inside(capture, field_string(entry, "path"), &text));
		json_error_t problem;
		recipe->contents = json_loadb(buffer_text(&text), text.length, 0, &problem);
		return recipe->contents ? NULL
					: error_format("%s is damaged: %s",
						       field_string(entry, "path"), problem.text);
	}
	return error_format("the capture does not describe its call; see what the report lists as"
			    " not checked");
}

static struct error *read_node(struct recipe *recipe, size_t number, const json_t *about)
{
	struct node *node = &recipe->nodes[number];
	node->about = about;
	node->tensor = field(about, "tensor");
	node->is_op = field(about, "code") || field(about, "unspelled");
	bool reads_tensors = false;
	size_t i;
	json_t *piece;
	json_array_foreach (field(about, "code"), i, piece) {
		if (json_is_string(piece))
			continue;
		size_t input = (size_t)json_integer_value(piece);
		if (input >= number)
			return error_format("the recipe is damaged: node %zu reads a later one",
					    number);
		*append(node->inputs, node->n_inputs) = input;
		reads_tensors |= recipe->nodes[input].tensor != NULL;
	}
	node->is_state = field(about, "code") && !reads_tensors && !node->tensor &&
			 !field(about, "literal") && !field_flag(about, "holds_tensors") &&
			 !field_flag(about, "mutates");
	return NULL;
}

size_t recipe_find(const struct recipe *recipe, const json_t *place)
{
	size_t n = 0;
	while (n < recipe->n_nodes &&
	       !(recipe->nodes[n].is_op &&
		 json_equal(field(recipe->nodes[n].about, "op_index"), field(place, "op_index"))))
		n++;
	return n;
}

static void blame(struct recipe *recipe, const json_t *place)
{
	size_t n = recipe_find(recipe, place);
	if (n < recipe->n_nodes)
		recipe->nodes[n].at_fault = true;
}

static void add_setting(struct recipe *recipe, enum setting_kind kind, char *text, bool essential)
{
	*append(recipe->settings, recipe->n_settings) = (struct setting){ kind, text, essential };
}

static void read_settings(struct recipe *recipe)
{
	size_t i;
	json_t *value;
	json_array_foreach (field(recipe->contents, "lines"), i, value)
		if (json_is_string(value))
			add_setting(recipe, SETTING_LINE, xstrdup(json_string_value(value)), false);
	const char *device;
	json_object_foreach (field(recipe->contents, "autocast"), device, value)
		if (json_is_string(value))
			add_setting(recipe, SETTING_AUTOCAST,
				    xasprintf("\"%s\", dtype=%s", device, json_string_value(value)),
				    false);
	if (field_flag(recipe->contents, "dynamic"))
		add_setting(recipe, SETTING_DYNAMIC, NULL, false);
	if (field_flag(recipe->contents, "grad"))
		add_setting(recipe, SETTING_GRAD, NULL, recipe->backward);
}

static struct error *add_file(struct recipe *recipe, const char *capture, const json_t *entry)
{
	struct mapped file;
	TRY(mapped_init(&file, capture, field_string(entry, "path")));
	auto_free char *path = xasprintf("%s/%s", capture, field_string(entry, "path"));
	auto_free char *whole = realpath(path, NULL);
	json_array_append_new(recipe->files,
			      json_pack("{s:o, s:I, s:I}", "path", path_to_json(whole), "start",
					(json_int_t)file.start, "end", (json_int_t)file.length));
	mapped_deinit(&file);
	return NULL;
}

static struct error *find_data(struct recipe *recipe, const char *capture)
{
	size_t i;
	json_t *entry;
	json_array_foreach (field(recipe->report, "storages"), i, entry)
		if (is_of_call(entry, recipe->finding) && field(entry, "path") &&
		    field_integer(entry, "number", -1) == (int64_t)json_array_size(recipe->files))
			TRY(add_file(recipe, capture, entry));
	recipe->has_data = true;
	for (size_t n = 0; n < recipe->n_nodes; n++)
		recipe->has_data &= field_integer(recipe->nodes[n].tensor, "storage", -1) <
				    (int64_t)json_array_size(recipe->files);
	return NULL;
}

struct error *recipe_init(struct recipe *recipe, const char *capture, const json_t *report,
			  size_t number)
{
	const json_t *finding = json_array_get(field(report, "findings"), number - 1);
	*recipe = (struct recipe){
		.report = report,
		.finding = finding,
		.files = json_array(),
		.backward = strcmp(field_string(finding, "phase"), "backward") == 0,
	};
	TRY(load_contents(recipe, capture));
	const json_t *nodes = field(recipe->contents, "nodes");
	recipe->n_nodes = json_array_size(nodes);
	recipe->nodes = xcalloc(recipe->n_nodes, sizeof(*recipe->nodes));
	for (size_t n = 0; n < recipe->n_nodes; n++)
		TRY(read_node(recipe, n, json_array_get(nodes, n)));
	blame(recipe, field(finding, "culprit") ? field(finding, "culprit") : field(finding, "at"));
	if (!field(finding, "culprit"))
		for (size_t i = 0; i < json_array_size(field(finding, "ops")); i++)
			blame(recipe, json_array_get(field(finding, "ops"), i));
	read_settings(recipe);
	return find_data(recipe, capture);
}

void recipe_deinit(struct recipe *recipe)
{
	for (size_t n = 0; n < recipe->n_nodes; n++)
		free(recipe->nodes[n].inputs);
	free(recipe->nodes);
	for (size_t s = 0; s < recipe->n_settings; s++)
		free(recipe->settings[s].text);
	free(recipe->settings);
	json_decref(recipe->files);
	json_decref(recipe->contents);
}
