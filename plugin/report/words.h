// The phrases that every front end uses for a report's contents. The caller frees each result.
// A place, a tensor or a report may be NULL.
#pragma once

#include "report/outline.h"

// "erf (repro.py:16)", with the module and the phase where they help.
char *place_in_words(const struct place *place);
// The same, but "erf (line 16)" for an op in the report's own script.
char *place_in_brief(const struct place *place, const struct report *report);
// "graph 0, call 1, backward", as far as it is known.
char *call_in_words(struct call_key call);
// "test a.py::b, training step 3, rank 1", as far as those apply. It may be empty.
char *occasion_in_words(const struct occasion *occasion, const struct report *report);
// "process 2 (Worker-1, rank 0)", or "the script". `name` may be empty, and `rank` negative.
char *process_in_words(int64_t number, const char *name, int64_t rank);
// The same, for the process that a report is of. It is empty if its run had no other.
char *report_process_in_words(const struct report *report);
// "graph 0, call 1   3 kernels   twin faithful   7 ops, 7 seen   33 values, 30 seen"
char *call_heading(const struct outline_call *outline);
// cpp_fused_add_relu_3 becomes cpp_fused_3: a row already says which op it is.
char *kernel_in_brief(const char *name);
// "[2, 8, 16]"
char *numbers_in_words(struct numbers numbers);

struct figure {
	char text[32];
};

// A size of an error. One that was not measured is shown as 0.
struct figure figure(double value);

// The cells of a row.
char *line_in_words(const struct place *place, const struct report *report);
char *op_in_words(const struct place *place);
char *error_in_words(double error);
char *wrong_in_words(const struct tensor_record *tensor);
char *notes_in_words(const struct row *row);
// '>' for the first divergence, '*' for a culprit, an amplifier, a main source or the first NaN or
// infinity, or a space.
char row_mark(const struct row *row);
// Why a row has such a mark. It is static.
const char *row_role_in_words(const struct row *row);
// What follows "on PyTorch X". It is static.
const char *virtual_in_words(const struct run *run);
