// The tables of the text report.
#pragma once

#include "report/outline.h"

#include <stdio.h>

// Besides its rows, a table has a blank line, a heading and the titles of its columns.
enum {
	TABLE_FRAME = 3,
};

// A row for each op.
void tables_print_call(FILE *out, const struct report *report, const struct outline_call *call);
// The same if that takes at most `lines`; and otherwise a row for each module or run of layers, or
// only the ops around those that the report names. It prints nothing if that would say nothing.
void tables_print_call_within(FILE *out, const struct report *report,
			      const struct outline_call *call, int lines);
