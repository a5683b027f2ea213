#include "selection.h"

#include "report/numbers.h"
#include "report/words.h"

#include <string.h>

void selection_deinit(struct selection *selection)
{
	json_decref(selection->place);
	json_decref(selection->tensor);
	error_destroy(selection->problem);
	mapped_deinit(&selection->file);
	*selection = (struct selection){ .serial = selection->serial + 1 };
}

void selection_set(struct selection *selection, const json_t *place, const json_t *tensor)
{
	json_t *new_place = json_incref((json_t *)place);
	if (tensor != selection->tensor || (!tensor && place != selection->place)) {
		json_t *new_tensor = json_incref((json_t *)tensor);
		selection_deinit(selection);
		selection->tensor = new_tensor;
	}
	json_decref(selection->place);
	selection->place = new_place;
}

static struct error *open_sides(struct selection *selection, const char *capture)
{
	if (!selection->place)
		return error_format("no op is selected");
	if (!selection->tensor)
		return error_format(
			"its result was not seen: it is a constant, or it was merged into"
			" another op");
	TRY(mapped_sides(&selection->file, capture, selection->tensor, &selection->sides));
	if (!tensor_count(&selection->sides.compiled))
		return error_format("it has no elements");
	selection->element = selection_worst(selection);
	return NULL;
}

const char *selection_open(struct selection *selection, const char *capture)
{
	if (!selection->opened)
		selection->problem = open_sides(selection, capture);
	selection->opened = true;
	return selection->problem ? selection->problem->message : NULL;
}

int64_t selection_worst(const struct selection *selection)
{
	return index_of_worst(&selection->sides, selection->tensor);
}

char *selection_in_words(const struct selection *selection, const json_t *report)
{
	const json_t *tensor = selection->tensor;
	if (!selection->place)
		return xstrdup("");
	auto_free char *op = place_in_brief(tensor ? tensor : selection->place, report);
	if (strcmp(field_string(tensor, "kind"), "inner") == 0)
		return xasprintf("%s, inside %s", field_string(tensor, "value"), op);
	if (field(tensor, "read_by"))
		return xasprintf("%s as %s reads it", op,
				 field_string(field(tensor, "read_by"), "op"));
	return take(op);
}
