// What is worth saying about a whole tensor.
#pragma once

#include "model/tensor_record.h"
#include "tensor/sides.h"
#include "util/json.h"

enum {
	SUMMARY_WORST = 10,
};

// "float32 [3, 70]: 2 of 210 wrong, max diff 0.5". The caller frees it.
char *summary_of_tensor(const struct tensor_record *tensor);
// A new list of Variables.
json_t *summary_statistics(const struct tensor_record *tensor);
// Fills in up to SUMMARY_WORST flat indices of elements that differ, the worst first.
size_t summary_worst(const struct sides *sides, int64_t *ret);
