#include "dap/names.h"

#include <string.h>

char *name_of_result(const struct walk *walk, const json_t *place)
{
	const char *name = field_string(walk_origin(walk, place), "name");
	return xstrdup(*name ? name : field_string(place, "op"));
}

const json_t *find_tensor(const struct walk *walk, const json_t *id)
{
	size_t i;
	json_t *tensor;
	json_array_foreach (field(walk->report, "tensors"), i, tensor)
		if (json_equal(field(tensor, "id"), id))
			return tensor;
	return NULL;
}

const json_t *find_input(const struct walk *walk, const char *name)
{
	size_t i;
	json_t *input;
	json_array_foreach (field(walk->report, "inputs"), i, input)
		if (strcmp(field_string(input, "name"), name) == 0 &&
		    json_equal(field(input, "graph"), field(walk->call, "graph")) &&
		    json_equal(field(input, "call"), field(walk->call, "call")))
			return input;
	return NULL;
}

// Dynamo calls the later values of `x` x_1, x_2 and so on.
static bool is_called(const char *given, const char *name)
{
	size_t length = strlen(name);
	if (strncmp(given, name, length) != 0)
		return false;
	const char *rest = given + length;
	return !*rest || (rest[0] == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static const json_t *find_in_row(const struct walk *walk, const struct row *row, const char *name)
{
	if (!row)
		return NULL;
	if (is_called(field_string(walk_origin(walk, row->place), "name"), name) ||
	    strcmp(field_string(row->place, "op"), name) == 0)
		return row->tensor;
	for (size_t i = 0; i < row->n_values; i++)
		if (strcmp(field_string(row->values[i], "value"), name) == 0)
			return row->values[i];
	return NULL;
}

const json_t *find_by_name(const struct walk *walk, const char *name)
{
	const json_t *found = NULL;
	for (size_t i = walk->passed; i-- > 0 && !found;)
		found = find_in_row(walk, walk->stops[i].row, name);
	found = found ? found : find_input(walk, name);
	for (size_t i = walk->passed; i < walk->n_stops && !found; i++)
		found = find_in_row(walk, walk->stops[i].row, name);
	const struct stop *stop = walk_current(walk);
	return !found && stop && stop->row && strcmp(name, "result") == 0 ? stop->row->tensor
									  : found;
}
