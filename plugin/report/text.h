// The report as plain text.
#pragma once

#include "model/report.h"

#include <stdio.h>

// The answer, in at most 40 lines. `capture` is the path to give in the commands that it suggests.
void report_print_answer(FILE *out, const struct report *report, const char *capture);
// The same without a table, for a terminal of 24 lines.
void report_print_brief(FILE *out, const struct report *report, const char *capture);
// Every table, every finding, and all that was not checked.
void report_print_full(FILE *out, const struct report *report);
