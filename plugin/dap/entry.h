// Something that an editor can open: one of the report's tensors, or one of its inputs.
#pragma once

#include "model/report.h"

// At most one is set.
struct entry {
	const struct tensor_record *tensor;
	const struct saved_input *input;
};

static inline bool entry_exists(struct entry entry)
{
	return entry.tensor || entry.input;
}

// An input's record has only a dtype, a shape and a path. It borrows from the report.
static inline struct tensor_record entry_record(struct entry entry)
{
	if (entry.tensor)
		return *entry.tensor;
	struct tensor_record record = BLANK(tensor_record);
	record.dtype = entry.input->dtype;
	record.shape = entry.input->shape;
	record.path = entry.input->path;
	return record;
}
