#include "selection.h"

#include "report/numbers.h"
#include "report/words.h"

void selection_deinit(struct selection *selection)
{
	report_release(selection->report);
	error_destroy(selection->problem);
	mapped_deinit(&selection->file);
	*selection = (struct selection){ .serial = selection->serial + 1 };
}

bool selection_is_at(const struct selection *selection, const struct place *place)
{
	const struct place *own = selection->place;
	if (!own || !place)
		return own == place;
	return call_key_equal(own->call, place->call) && own->op_index == place->op_index;
}

// Each report of a live run has its own copy of a record.
static bool has_tensor(const struct selection *selection, const struct report *report,
		       const struct tensor_record *tensor)
{
	if (report == selection->report || !tensor || !selection->tensor)
		return tensor == selection->tensor;
	return tensor->id == selection->tensor->id;
}

void selection_set(struct selection *selection, const struct report *report,
		   const struct place *place, const struct tensor_record *tensor)
{
	report_hold(report);
	if (!has_tensor(selection, report, tensor) ||
	    (!tensor && !selection_is_at(selection, place)))
		selection_deinit(selection);
	report_release(selection->report);
	selection->report = report;
	selection->place = place;
	selection->tensor = tensor;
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

char *selection_in_words(const struct selection *selection)
{
	const struct tensor_record *tensor = selection->tensor;
	if (!selection->place)
		return xstrdup("");
	auto_free char *op =
		place_in_brief(tensor ? &tensor->place : selection->place, selection->report);
	if (tensor && tensor->kind == TENSOR_INNER)
		return xasprintf("%s, inside %s", tensor->value, op);
	if (tensor && tensor->read_by)
		return xasprintf("%s as %s reads it", op, tensor->read_by->op);
	return take(op);
}
