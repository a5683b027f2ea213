#include "dap/references.h"

#include "dap/summary.h"
#include "report/words.h"
#include "util/buffer.h"

#include <string.h>
#include <sys/param.h>

enum {
	PREVIEW = 8,
	MOST_AT_A_TIME = 10000,
};

enum kind {
	KIND_LIST,
	KIND_TENSOR,
	KIND_SIDE,
	KIND_WORST,
};

struct reference {
	enum kind kind;
	json_t *children;
	const char *capture;
	struct entry entry;
	struct slice slice;
	enum side side;
};

struct opened {
	struct entry entry;
	struct mapped file;
	struct sides sides;
};

void references_clear(struct references *references)
{
	for (size_t i = 0; i < references->count; i++) {
		json_decref(references->items[i]->children);
		free(references->items[i]);
	}
	for (size_t i = 0; i < references->n_files; i++) {
		mapped_deinit(&references->files[i]->file);
		free(references->files[i]);
	}
	free((void *)references->items);
	free((void *)references->files);
	*references =
		(struct references){ .retired = references->retired + (int64_t)references->count };
}

struct error *references_open(struct references *references, const char *capture,
			      struct entry entry, const struct sides **ret)
{
	for (size_t i = 0; i < references->n_files; i++) {
		*ret = &references->files[i]->sides;
		struct entry known = references->files[i]->entry;
		if (known.tensor == entry.tensor && known.input == entry.input)
			return NULL;
	}
	auto_free struct opened *opened = xcalloc(1, sizeof(*opened));
	struct tensor_record record = entry_record(entry);
	struct error *err = mapped_sides(&opened->file, capture, &record, &opened->sides);
	if (err) {
		mapped_deinit(&opened->file);
		return err;
	}
	opened->entry = entry;
	*ret = &opened->sides;
	// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
	*append(references->files, references->n_files) = take(opened);
	return NULL;
}

json_t *variable_of_text(const char *name, const char *value)
{
	return json_pack("{s:o, s:o, s:i}", "name", json_text(name), "value", json_text(value),
			 "variablesReference", 0);
}

static json_t *variable_of(struct references *references, const char *name, const char *value,
			   const struct reference *reference)
{
	struct reference *kept = xcalloc(1, sizeof(*kept));
	*kept = *reference;
	// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
	*append(references->items, references->count) = kept;
	json_t *variable = variable_of_text(name, value);
	json_object_set_new(variable, "variablesReference",
			    json_integer(references->retired + (int64_t)references->count));
	return variable;
}

json_t *variable_of_list(struct references *references, const char *name, const char *value,
			 json_t *children)
{
	return variable_of(references, name, value,
			   &(struct reference){ KIND_LIST, .children = children });
}

json_t *variable_of_tensor(struct references *references, const char *capture, const char *name,
			   struct entry entry)
{
	struct tensor_record record = entry_record(entry);
	auto_free char *words = summary_of_tensor(&record);
	return variable_of(references, name, words,
			   &(struct reference){ KIND_TENSOR, .capture = capture, .entry = entry });
}

json_t *variable_of_side(struct references *references, const char *name, const struct slice *slice,
			 enum side side)
{
	auto_free char *words = slice_in_words(slice, side, PREVIEW);
	if (!slice->n_dims)
		return variable_of_text(name, words);
	json_t *variable =
		variable_of(references, name, words,
			    &(struct reference){ KIND_SIDE, .slice = *slice, .side = side });
	json_object_set_new(variable, "indexedVariables",
			    json_integer(MIN(slice->sizes[0], INT32_MAX)));
	return variable;
}

static json_t *sides_of(struct references *references, const struct slice *slice)
{
	json_t *list = json_array();
	for (enum side side = 0; side < N_SIDES; side++)
		if (side_exists(slice->sides, side))
			json_array_append_new(
				list, variable_of_side(references, side_names[side], slice, side));
	return list;
}

json_t *variable_of_slice(struct references *references, const char *name,
			  const struct slice *slice)
{
	auto_free char *eager = slice_in_words(slice, SIDE_EAGER, PREVIEW);
	auto_free char *compiled = slice_in_words(slice, SIDE_COMPILED, PREVIEW);
	auto_free char *words = xasprintf("eager %s, compiled %s", eager, compiled);
	return variable_of_list(references, name, words, sides_of(references, slice));
}

// The first few elements of a large tensor say nothing of what is wrong with it.
static void show_worst_instead(json_t *list, const struct sides *sides, int64_t worst)
{
	auto_free char *at = index_in_words(&sides->compiled, worst);
	for (enum side side = 0; side < json_array_size(list); side++)
		json_object_set_new(
			json_array_get(list, side), "value",
			json_sprintf("%s at %s", side_element(sides, side, worst).text, at));
}

static json_t *expand_tensor(struct references *references, const struct reference *reference)
{
	const struct tensor_record *tensor = reference->entry.tensor;
	bool is_input = !tensor;
	const struct sides *sides;
	auto_error struct error *err =
		references_open(references, reference->capture, reference->entry, &sides);
	struct slice whole = err ? (struct slice){ 0 } : slice_whole(sides);
	json_t *list;
	if (err)
		list = json_pack("[o]", variable_of_text("elements", err->message));
	else if (is_input)
		list = json_pack("[o]",
				 variable_of_side(references, "both sides", &whole, SIDE_EAGER));
	else
		list = sides_of(references, &whole);
	if (is_input)
		return list;
	bool differs = tensor->max_abs > 0 || tensor->out_of_tolerance;
	if (!err && differs && slice_count(&whole) > PREVIEW)
		show_worst_instead(list, sides, index_of_worst(sides, tensor));
	if (!err && differs)
		json_array_append_new(
			list, variable_of(references, "worst elements", "",
					  &(struct reference){ KIND_WORST, .slice = whole }));
	auto_free char *words = summary_of_tensor(tensor);
	json_array_append_new(list, variable_of_list(references, "statistics", words,
						     summary_statistics(tensor)));
	return list;
}

static json_t *expand_worst(struct references *references, const struct sides *sides)
{
	int64_t worst[SUMMARY_WORST];
	json_t *list = json_array();
	for (size_t i = 0, count = summary_worst(sides, worst); i < count; i++) {
		auto_free char *at = index_in_words(&sides->compiled, worst[i]);
		json_array_append_new(
			list,
			variable_of_slice(references, at,
					  &(struct slice){ .sides = sides, .offset = worst[i] }));
	}
	return list;
}

static json_t *expand_side(struct references *references, const struct reference *reference,
			   const json_t *arguments)
{
	int64_t start = MAX(field_integer(arguments, "start", 0), 0);
	int64_t count = field_integer(arguments, "count", 0);
	count = MIN(count > 0 ? MIN(count, MOST_AT_A_TIME) : MOST_AT_A_TIME,
		    reference->slice.sizes[0] - start);
	json_t *list = json_array();
	for (int64_t i = 0; i < count; i++) {
		struct slice item = slice_item(&reference->slice, start + i);
		auto_free char *name = xasprintf("[%lld]", (long long)start + i);
		json_array_append_new(list,
				      variable_of_side(references, name, &item, reference->side));
	}
	return list;
}

struct error *references_expand(struct references *references, const json_t *arguments,
				json_t **ret)
{
	uint64_t at = (uint64_t)field_integer(arguments, "variablesReference", 0) -
		      (uint64_t)references->retired - 1;
	if (at >= references->count)
		return error_format("there is no such variable at this stop");
	const struct reference *reference = references->items[at];
	json_t *list;
	if (strcmp(field_string(arguments, "filter"),
		   reference->kind == KIND_SIDE ? "named" : "indexed") == 0)
		list = json_array();
	else if (reference->kind == KIND_SIDE)
		list = expand_side(references, reference, arguments);
	else if (reference->kind == KIND_WORST)
		list = expand_worst(references, reference->slice.sides);
	else if (reference->kind == KIND_TENSOR)
		list = expand_tensor(references, reference);
	else
		list = json_incref(reference->children);
	*ret = json_pack("{s:o}", "variables", list);
	return NULL;
}
