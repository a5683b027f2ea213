#include "session/dossier.h"

#include "session/remote.h"

#include <math.h>
#include <string.h>

void dossier_init(struct dossier *dossier, struct catalog *catalog, struct phase *phase,
		  json_t *call)
{
	*dossier = (struct dossier){
		.catalog = catalog,
		.phase = phase,
		.call = json_incref(call),
		.entries = json_array(),
		.strays = json_array(),
	};
}

void dossier_deinit(struct dossier *dossier)
{
	docket_deinit(&dossier->docket);
	json_decref(dossier->call);
	json_decref(dossier->entries);
	json_decref(dossier->forms);
	json_decref(dossier->strays);
}

json_t *dossier_place(const struct dossier *dossier, int64_t op)
{
	return op == NOBODY ? json_null() : catalog_place(dossier->catalog, dossier->call, op);
}

json_t *dossier_entry(const struct dossier *dossier, int64_t tensor)
{
	return json_array_get(dossier->entries, (size_t)tensor);
}

json_t *dossier_make_entry(const struct dossier *dossier, const struct sighting *sighting)
{
	const json_t *message = sighting->message;
	json_t *entry = catalog_place(dossier->catalog, dossier->call,
				      field_integer(message, "op", NOBODY));
	fields_copy(entry, message, (const char *const[]){ "kind", "value", "trusted", NULL });
	int64_t launch = field_integer(message, "launch", -1);
	json_object_set_new(entry, "kernel", json_text(phase_kernel(dossier->phase, launch)));
	json_object_set_new(entry, "launch", launch < 0 ? json_null() : json_integer(launch));
	json_object_set_new(entry, "held",
			    json_string(field_flag(message, "in_memory") ? "buffer" : "fused"));
	int64_t reader = field_integer(message, "reader", NOBODY);
	int64_t writer = reader == NOBODY ? NOBODY : field_integer(message, "writer", NOBODY);
	json_object_set_new(entry, "read_by", dossier_place(dossier, reader));
	json_object_set_new(entry, "written_by", dossier_place(dossier, writer));
	json_object_set_new(entry, "misread", json_false());
	sighting_describe(sighting, entry);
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

int64_t dossier_add(struct dossier *dossier, const struct sighting *sighting)
{
	const json_t *message = sighting->message;
	const struct comparison *found = &sighting->against_eager;
	json_t *entry = dossier_make_entry(dossier, sighting);
	if (field(message, "cause"))
		fields_copy(entry, message, (const char *const[]){ "cause", NULL });
	json_t *inputs = json_array();
	size_t i;
	json_t *number;
	json_array_foreach (field(message, "inputs"), i, number)
		json_array_append(inputs,
				  field(dossier_entry(dossier, json_integer_value(number)), "id"));
	json_object_set_new(entry, "input_tensors", inputs);
	json_object_set_new(entry, "input_names",
			    field(message, "given") ? json_incref(field(message, "given"))
						    : json_array());
	json_array_append_new(dossier->entries, entry);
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
		.unwrapped = sighting->eager.dtype->kind == DTYPE_INTEGER &&
			     !field_flag(message, "stored") && !sides_differ(message, "dtype") &&
			     sighting->compiled.dtype != sighting->eager.dtype,
		.rewritten = field_flag(message, "rewritten"),
		.dtype_differs = sides_differ(message, "dtype"),
		.strides_differ = strides_differ(message, field(entry, "shape")),
		.inputs = read_numbers(field(message, "inputs"), (int64_t)dossier->docket.count),
		.ops = read_numbers(field(message, "ops"), INT64_MAX),
		.hidden = read_numbers(field(message, "hidden"), INT64_MAX),
		.out_of_tolerance = found->out_of_tolerance,
		.excess = comparison_excess(found),
		.max_abs = found->abs.value,
		.standing = STANDING_UNTRIED,
	};
	return docket_add(&dossier->docket, &evidence);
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

static struct form read_form(const struct dossier *dossier, pid_t pid, const json_t *described)
{
	bool unchanged = true;
	auto_error struct error *err =
		field(described, "unchanged")
			? remote_same_bits(pid, field(described, "unchanged"), &unchanged)
			: NULL;
	if (err)
		catalog_leave_open(dossier->catalog, dossier->call, "whether it changes its inputs",
				   err->message);
	int64_t tensor = field_integer(described, "id", NOBODY);
	return (struct form){
		.present = json_is_object(described),
		.is_input = strcmp(field_string(described, "role"), "input") == 0,
		.op = op_of(described),
		.number_differs = number_differs(described),
		.from_data = field_flag(described, "from_data"),
		.tensor = dossier_entry(dossier, tensor) ? tensor : NOBODY,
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

void dossier_add_forms(struct dossier *dossier, pid_t pid, const json_t *message)
{
	json_decref(dossier->forms);
	dossier->forms = json_incref(field(message, "forms"));
	size_t count = json_array_size(dossier->forms);
	auto_free struct form *forms = xcalloc(count, sizeof(*forms));
	for (size_t i = 0; i < count; i++)
		forms[i] = read_form(dossier, pid, json_array_get(dossier->forms, i));
	forms_find(&dossier->docket, forms, count);
}
