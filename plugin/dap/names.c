#include "dap/names.h"

#include <string.h>

// "" if it is not known.
static const char *node_name(const struct walk *walk, const struct place *place)
{
	const struct op_origin *origin = walk_origin(walk, place);
	return origin ? origin->name : "";
}

char *name_of_result(const struct walk *walk, const struct place *place)
{
	const char *name = node_name(walk, place);
	return xstrdup(*name ? name : place->op);
}

struct entry find_input(const struct walk *walk, const char *name)
{
	struct call_key call = walk_call_key(walk);
	if (call.graph < 0 || call.number < 0)
		return (struct entry){ 0 };
	foreach (input, walk->report->inputs)
		if (strcmp(input->name, name) == 0 && input->call.graph == call.graph &&
		    input->call.number == call.number)
			return (struct entry){ .input = input };
	return (struct entry){ 0 };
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

static const struct tensor_record *find_in_row(const struct walk *walk, const struct row *row,
					       const char *name)
{
	if (!row)
		return NULL;
	if (is_called(node_name(walk, row->place), name) || strcmp(row->place->op, name) == 0)
		return row->tensor;
	foreach (value, row->values)
		if (strcmp((*value)->value, name) == 0)
			return *value;
	return NULL;
}

struct entry find_by_name(const struct walk *walk, const char *name)
{
	struct entry found = { 0 };
	for (size_t i = walk->passed; i-- > 0 && !found.tensor;)
		found.tensor = find_in_row(walk, walk->stops[i].row, name);
	if (!found.tensor)
		found = find_input(walk, name);
	for (size_t i = walk->passed; i < walk->n_stops && !entry_exists(found); i++)
		found.tensor = find_in_row(walk, walk->stops[i].row, name);
	const struct stop *stop = walk_current(walk);
	if (!entry_exists(found) && stop && stop->row && strcmp(name, "result") == 0)
		found.tensor = stop->row->tensor;
	return found;
}
