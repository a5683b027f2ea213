#include "examine/call_evidence.h"

#include "process/remote.h"

#include <math.h>
#include <string.h>

void call_evidence_init(struct call_evidence *call_evidence, struct graphs *graphs, struct phase *phase,
		  json_t *call)
{
	*call_evidence = (struct call_evidence){
		.graphs = graphs,
		.phase = phase,
		.call = json_incref(call),
		.entries = json_array(),
		.strays = json_array(),
	};
}

void call_evidence_deinit(struct call_evidence *call_evidence)
{
	evidence_list_deinit(&call_evidence->evidence_list);
	json_decref(call_evidence->call);
	json_decref(call_evidence->entries);
	json_decref(call_evidence->forms);
	json_decref(call_evidence->strays);
}

json_t *call_evidence_place(const struct call_evidence *call_evidence, int64_t op)
{
	return op == NOBODY ? json_null() : graphs_place(call_evidence->graphs, call_evidence->call, op);
}

json_t *call_evidence_entry(const struct call_evidence *call_evidence, int64_t tensor)
{
	return json_array_get(call_evidence->entries, (size_t)tensor);
}

json_t *call_evidence_make_entry(const struct call_evidence *call_evidence, const struct observation *observation)
{
	const json_t *message = observation->message;
	json_t *entry = graphs_place(call_evidence->graphs, call_evidence->call,
				      field_integer(message, "op", NOBODY));
	fields_copy(entry, message, (const char *const[]){ "kind", "value", "trusted", NULL });
	int64_t launch = field_integer(message, "launch", -1);
	json_object_set_new(entry, "kernel", json_text(phase_kernel(call_evidence->phase, launch)));
	json_object_set_new(entry, "launch", launch < 0 ? json_null() : json_integer(launch));
	json_object_set_new(entry, "held",
			    json_string(field_flag(message, "in_memory") ? "buffer" : "fused"));
	int64_t reader = field_integer(message, "reader", NOBODY);
	int64_t writer = reader == NOBODY ? NOBODY : field_integer(message, "writer", NOBODY);
	json_object_set_new(entry, "read_by", call_evidence_place(call_evidence, reader));
	json_object_set_new(entry, "written_by", call_evidence_place(call_evidence, writer));
	json_object_set_new(entry, "misread", json_false());
	observation_describe(observation, entry);
	json_object_set_new(entry, "own_error", json_null());
	return entry;
}

// Leaves out the numbers that are not below `limit`.
static struct numbers read_numbers(const json_t *array, int64_t limit)
{
	struct numbers numbers = { 0 };
	size_t i;
	json_t *item;
	json_array_foreach (array, i, item)
		if (json_integer_value(item) >= 0 && json_integer_value(item) < limit)
			*append(numbers.items, numbers.count) = json_integer_value(item);
	return numbers;
}

// The agent gives each property as a pair: the compiled side's, then eager's.
static bool sides_differ(const json_t *message, const char *key)
{
	const json_t *pair = field(message, key);
	return pair && !json_equal(json_array_get(pair, 0), json_array_get(pair, 1));
}

static int64_t side(const json_t *message, const char *key, size_t which)
{
	return json_integer_value(json_array_get(field(message, key), which));
}

static bool strides_differ(const json_t *message, const json_t *shape)
{
	const json_t *pair = field(message, "strides");
	struct numbers lists[] = { read_numbers(shape, INT64_MAX),
				   read_numbers(json_array_get(pair, 0), INT64_MAX),
				   read_numbers(json_array_get(pair, 1), INT64_MAX) };
	bool differ = forms_strides_differ(&lists[0], &lists[1], &lists[2]);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		free(lists[i].items);
	return differ;
}

static enum evidence_kind kind_of(const json_t *message)
{
	const char *kind = field_string(message, "kind");
	if (strcmp(kind, "output") == 0)
		return EVIDENCE_OUTPUT;
	return strcmp(kind, "read") == 0 ? EVIDENCE_READ : EVIDENCE_RESULT;
}

int64_t call_evidence_add(struct call_evidence *call_evidence, const struct observation *observation)
{
	const json_t *message = observation->message;
	const struct comparison *found = &observation->against_eager;
	json_t *entry = call_evidence_make_entry(call_evidence, observation);
	if (field(message, "cause"))
		fields_copy(entry, message, (const char *const[]){ "cause", NULL });
	json_t *inputs = json_array();
	size_t i;
	json_t *number;
	json_array_foreach (field(message, "inputs"), i, number)
		json_array_append(inputs,
				  field(call_evidence_entry(call_evidence, json_integer_value(number)), "id"));
	json_object_set_new(entry, "input_tensors", inputs);
	json_object_set_new(entry, "input_names",
			    field(message, "given") ? json_incref(field(message, "given"))
						    : json_array());
	json_array_append_new(call_evidence->entries, entry);
	struct evidence evidence = {
		.kind = kind_of(message),
		.op = field_integer(message, "op", NOBODY),
		.order = field_integer(message, "order", INT64_MAX),
		.reader = field_integer(message, "reader", NOBODY),
		.random_op = field_integer(message, "random_op", NOBODY),
		.launch = field_integer(message, "launch", NOBODY),
		.variable = field_integer(message, "variable", 0),
		.stored = field_flag(message, "stored"),
		.view = field_flag(message, "view"),
		.selects = field_flag(message, "selects"),
		.half = field_flag(message, "half"),
		.doubtful = field_flag(message, "inexact"),
		.unwrapped = observation->eager.dtype->kind == DTYPE_INTEGER &&
			     !field_flag(message, "stored") && !sides_differ(message, "dtype") &&
			     observation->compiled.dtype != observation->eager.dtype,
		.rewritten = field_flag(message, "rewritten"),
		.dtype_differs = sides_differ(message, "dtype"),
		.strides_differ = strides_differ(message, field(entry, "shape")),
		.inputs = read_numbers(field(message, "inputs"), (int64_t)call_evidence->evidence_list.count),
		.ops = read_numbers(field(message, "ops"), INT64_MAX),
		.hidden = read_numbers(field(message, "hidden"), INT64_MAX),
		.out_of_tolerance = found->out_of_tolerance,
		.excess = comparison_excess(found),
		.max_abs = found->abs.value,
		.standing = STANDING_UNTRIED,
	};
	return evidence_list_add(&call_evidence->evidence_list, &evidence);
}

static bool number_differs(const json_t *described)
{
	const char *compiled = json_string_value(json_array_get(field(described, "number"), 0));
	const char *eager = json_string_value(json_array_get(field(described, "number"), 1));
	return compiled && eager && forms_numbers_differ(compiled, eager);
}

// Of several ops that computed a number, any may be at fault.
static int64_t op_of(const json_t *described)
{
	const json_t *ops = field(described, "ops");
	if (!json_array_size(ops))
		return field_integer(described, "op", NOBODY);
	return json_array_size(ops) == 1 ? json_integer_value(json_array_get(ops, 0)) : NOBODY;
}

static struct form read_form(const struct call_evidence *call_evidence, pid_t pid, const json_t *described)
{
	bool unchanged = true;
	auto_error struct error *err =
		field(described, "unchanged")
			? remote_same_bits(pid, field(described, "unchanged"), &unchanged)
			: NULL;
	if (err)
		graphs_leave_open(call_evidence->graphs, call_evidence->call, "whether it changes its inputs",
				   err->message);
	int64_t tensor = field_integer(described, "id", NOBODY);
	return (struct form){
		.present = json_is_object(described),
		.is_input = strcmp(field_string(described, "role"), "input") == 0,
		.op = op_of(described),
		.number_differs = number_differs(described),
		.from_data = field_flag(described, "from_data"),
		.tensor = call_evidence_entry(call_evidence, tensor) ? tensor : NOBODY,
		.dtype_differs = sides_differ(described, "dtype"),
		.shape_differs = sides_differ(described, "shape"),
		.strides_differ =
			field_flag(described, "dense") &&
			strides_differ(described, json_array_get(field(described, "shape"), 0)),
		.changed = !unchanged,
		.compiled_memory = side(described, "memory", 0),
		.eager_memory = side(described, "memory", 1),
		.compiled_object = side(described, "object", 0),
		.eager_object = side(described, "object", 1),
	};
}

void call_evidence_add_forms(struct call_evidence *call_evidence, pid_t pid, const json_t *message)
{
	json_decref(call_evidence->forms);
	call_evidence->forms = json_incref(field(message, "forms"));
	size_t count = json_array_size(call_evidence->forms);
	auto_free struct form *forms = xcalloc(count, sizeof(*forms));
	for (size_t i = 0; i < count; i++)
		forms[i] = read_form(call_evidence, pid, json_array_get(call_evidence->forms, i));
	forms_find(&call_evidence->evidence_list, forms, count);
}
