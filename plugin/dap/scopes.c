// What the Variables pane shows at a stop.
#include "dap/adapter.h"

#include "dap/names.h"
#include "report/words.h"

#include <string.h>

// Consumes `variable`.
static void add_scope(json_t *scopes, json_t *variable)
{
	json_array_append_new(scopes,
			      json_pack("{s:O, s:O, s:b}", "name", field(variable, "name"),
					"variablesReference", field(variable, "variablesReference"),
					"expensive", false));
	json_decref(variable);
}

// Consumes `list`. An empty scope is left out.
static void add_list(struct adapter *adapter, json_t *scopes, const char *name, json_t *list)
{
	if (json_array_size(list))
		add_scope(scopes, variable_of_list(&adapter->references, name, "", list));
	else
		json_decref(list);
}

static void add_tensor(struct adapter *adapter, json_t *list, const char *name, struct entry entry)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (strcmp(field_string(json_array_get(list, i), "name"), name) == 0)
			return;
	json_array_append_new(list, entry_exists(entry)
					    ? variable_of_tensor(&adapter->references,
								 adapter->walk.capture, name, entry)
					    : variable_of_text(name, "not saved"));
}

static json_t *inputs_of(struct adapter *adapter, const struct row *row)
{
	const struct walk *walk = &adapter->walk;
	json_t *list = json_array();
	if (row->misread) {
		auto_free char *name = name_of_result(walk, &row->misread->place);
		auto_free char *label = xasprintf("%s, as it was read", name);
		add_tensor(adapter, list, label, (struct entry){ .tensor = row->misread });
	}
	if (!row->tensor)
		return list;
	foreach (id, row->tensor->input_tensors) {
		const struct tensor_record *tensor = report_tensor(walk->report, *id);
		auto_free char *name = name_of_result(walk, tensor ? &tensor->place : &nowhere);
		add_tensor(adapter, list, name, (struct entry){ .tensor = tensor });
	}
	foreach (name, row->tensor->input_names)
		add_tensor(adapter, list, *name, find_input(walk, *name));
	return list;
}

static void add_op_scopes(struct adapter *adapter, json_t *scopes, const struct row *row)
{
	auto_free char *title = xasprintf("Result of %s", row->place->op);
	if (row->tensor)
		add_scope(scopes,
			  variable_of_tensor(&adapter->references, adapter->walk.capture, title,
					     (struct entry){ .tensor = row->tensor }));
	else
		add_list(adapter, scopes, title,
			 json_pack("[o]",
				   variable_of_text(
					   "not seen",
					   "it is a constant, or it was merged into another op")));
	add_list(adapter, scopes, "Inputs", inputs_of(adapter, row));
	json_t *others = json_array();
	for (size_t i = 0; i < row->values.count; i++) {
		const struct tensor_record *value = row->values.items[i];
		const char *name =
			*value->value ? value->value : choice_name(&tensor_kind_type, value->kind);
		if (value != row->tensor)
			add_tensor(adapter, others, name, (struct entry){ .tensor = value });
	}
	add_list(adapter, scopes, "Other values of this op", others);
}

static json_t *results_of(struct adapter *adapter, int64_t launch)
{
	const struct walk *walk = &adapter->walk;
	json_t *list = json_array();
	for (size_t i = 0; i < walk->n_stops; i++) {
		const struct row *row = walk->stops[i].row;
		auto_free char *name = row ? name_of_result(walk, row->place) : NULL;
		if (row && row->tensor && walk->stops[i].launch == launch)
			add_tensor(adapter, list, name, (struct entry){ .tensor = row->tensor });
	}
	return list;
}

// The op whose value a temporary holds, or "".
static const char *owner_of(const struct listing *listing, const struct local *local)
{
	if (!local->origin)
		return "";
	const struct op_origin *origin = op_origin_at(listing->origins.ops, local_op(local));
	return origin ? origin->op : "";
}

static void add_kernel_scopes(struct adapter *adapter, json_t *scopes)
{
	struct rerun_status status = rerun_status(adapter->inside.rerun);
	struct stepper_view view = rerun_view(adapter->inside.rerun);
	json_t *indices = json_array();
	json_t *temporaries = json_array();
	auto_free char *block = status.block ? numbers_in_words(*status.block) : NULL;
	if (block)
		json_array_append_new(indices, variable_of_text("block", block));
	for (size_t i = 0; view.stopped && i < view.locals->count; i++) {
		const struct local *local = &view.locals->items[i];
		const char *owner = owner_of(status.listing, local);
		auto_free char *name = xasprintf(*owner ? "%s (%s)" : "%s%s", local->name, owner);
		auto_free char *value =
			local_in_words(local, view.at_element && local->origin ? status.lane : -1);
		json_array_append_new(local->origin ? temporaries : indices,
				      variable_of_text(name, value));
	}
	add_list(adapter, scopes, "Temporaries", temporaries);
	add_list(adapter, scopes, "Loop", indices);
}

struct error *on_scopes(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	TRY(control_need_stop(adapter));
	const struct stop *stop = walk_current(&adapter->walk);
	bool in_kernel = field_integer(arguments, "frameId", 0) == KERNEL_FRAME;
	json_t *scopes = json_array();
	if (in_kernel && adapter->inside.rerun)
		add_kernel_scopes(adapter, scopes);
	if (stop && stop->row)
		add_op_scopes(adapter, scopes, stop->row);
	if (stop && in_kernel)
		add_list(adapter, scopes, "Results of this kernel",
			 results_of(adapter, stop->launch));
	wire_respond(&adapter->wire, request, json_pack("{s:o}", "scopes", scopes));
	return NULL;
}

struct error *on_variables(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	json_t *body;
	TRY(references_expand(&adapter->references, arguments, &body));
	wire_respond(&adapter->wire, request, body);
	return NULL;
}
