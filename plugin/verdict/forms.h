// Faults that are not wrong values: what a call's outputs are, and what it did to its inputs.
#pragma once

#include "verdict/evidence.h"

// One input or output of a call. The inputs come first.
struct form {
	bool present; // false for an input that is no tensor
	bool is_input;
	int64_t op;	// that returned it, or that changed it
	int64_t tensor; // its evidence
	bool dtype_differs;
	bool shape_differs;
	bool strides_differ; // only where eager's result is dense
	bool number_differs; // an output that is no tensor
	bool from_data;	     // that number was read out of a tensor, so rounding may have moved it
	bool changed;	     // an input that eager left alone
	// On each side, the first input or output that shares its memory, and that is the same
	// object.
	int64_t compiled_memory;
	int64_t eager_memory;
	int64_t compiled_object;
	int64_t eager_object;
};

void forms_find(struct evidence_list *list, const struct form *forms, size_t count);
// The op to answer for a form: the one that gave it, or for a number the `ops` that computed it.
int64_t forms_op_behind(int64_t op, struct numbers ops);
// Each is a number as Python's repr() gives it, or other text. Floats may differ by a rounding.
bool forms_numbers_differ(const char *compiled, const char *eager);
// Strides mean nothing where a size is one, or in an empty tensor.
bool forms_strides_differ(const struct numbers *sizes, const struct numbers *a,
			  const struct numbers *b);
