#include "verdict/forms.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
	// The compiler may compute with Python's floats in float32.
	NUMBER_ROUNDINGS = 16,
};

static double read_float(const char *text)
{
	char *end;
	double value = strtod(text, &end);
	return !*end && strpbrk(text, ".e") ? value : NAN;
}

// Of several ops that computed a number, any may be at fault.
int64_t forms_op_behind(int64_t op, struct numbers ops)
{
	if (!ops.count)
		return op;
	return ops.count == 1 ? ops.items[0] : NOBODY;
}

bool forms_numbers_differ(const char *compiled, const char *eager)
{
	double got = read_float(compiled);
	double want = read_float(eager);
	return strcmp(compiled, eager) != 0 &&
	       !(fabs(got - want) <= NUMBER_ROUNDINGS * FLT_EPSILON * fabs(want));
}

bool forms_strides_differ(const struct numbers *sizes, const struct numbers *a,
			  const struct numbers *b)
{
	if (a->count != sizes->count || b->count != sizes->count || numbers_contain(sizes, 0))
		return false;
	for (size_t d = 0; d < sizes->count; d++)
		if (sizes->items[d] > 1 && a->items[d] != b->items[d])
			return true;
	return false;
}

static bool has_trait(const struct evidence *evidence, enum fault fault)
{
	return fault == FAULT_DTYPE ? evidence->dtype_differs : evidence->strides_differ;
}

// A dtype or a layout is handed on from op to op. Returns where it began.
static int64_t trace_back(const struct evidence_list *list, int64_t tensor, enum fault fault)
{
	for (size_t i = 0; tensor != NOBODY && i < list->items[tensor].inputs.count; i++) {
		int64_t input = list->items[tensor].inputs.items[i];
		if (input >= 0 && input < tensor && has_trait(&list->items[input], fault))
			return trace_back(list, input, fault);
	}
	return tensor;
}

static bool find_fault(const struct form *form, enum fault *ret)
{
	const struct {
		bool present;
		enum fault fault;
	} checks[] = {
		{ form->shape_differs, FAULT_SHAPE },
		{ form->dtype_differs, FAULT_DTYPE },
		{ form->number_differs, FAULT_NUMBER },
		{ form->changed, FAULT_INPUT_CHANGED },
		{ !form->is_input && form->compiled_memory != form->eager_memory, FAULT_ALIAS },
		// A fresh view in place of the same object is harmless. The reverse is not: resize_
		// or requires_grad_ on one would then change both.
		{ !form->is_input && form->compiled_object < form->eager_object, FAULT_IDENTITY },
		{ form->strides_differ, FAULT_STRIDES },
	};
	for (size_t i = 0; i < sizeof(checks) / sizeof(checks[0]); i++) {
		*ret = checks[i].fault;
		if (checks[i].present)
			return true;
	}
	return false;
}

void forms_find(struct evidence_list *list, const struct form *forms, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		enum fault fault;
		if (!forms[i].present || !find_fault(&forms[i], &fault))
			continue;
		int64_t tensor = forms[i].tensor;
		int64_t culprit = forms[i].op;
		// Of two outputs that should be apart, the later one was to have made the
		// difference.
		int64_t partner =
			fault == FAULT_ALIAS ? forms[i].compiled_memory : forms[i].compiled_object;
		if ((fault == FAULT_ALIAS || fault == FAULT_IDENTITY) && partner >= 0 &&
		    partner < (int64_t)i && !forms[partner].is_input && forms[partner].op > culprit)
			culprit = forms[partner].op;
		if (fault == FAULT_DTYPE || fault == FAULT_STRIDES)
			tensor = trace_back(list, tensor, fault);
		if (tensor != forms[i].tensor || (culprit == NOBODY && tensor != NOBODY))
			culprit = list->items[tensor].op;
		bool unsure = fault == FAULT_NUMBER && forms[i].from_data;
		struct diagnosis *diagnosis =
			evidence_list_diagnose(list, unsure ? VERDICT_UNKNOWN : VERDICT_MISCOMPILE,
					       fault, unsure ? NOBODY : culprit, tensor);
		if (!diagnosis)
			continue;
		diagnosis->form = (int64_t)i;
		if (tensor != forms[i].tensor)
			diagnosis->stage =
				list->items[tensor].rewritten ? STAGE_PASS : STAGE_TRACING;
	}
}
