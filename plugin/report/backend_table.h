// The part of a Markdown report that gives a finding's result under each backend, and in float64.
#pragma once

#include "capture/remedy.h"

#include <stdio.h>

void backend_table_print(FILE *out, const struct report *report, const struct backends *backends);
// In its place, what the run itself measured, if anything.
void backend_table_print_known(FILE *out, const struct report *report,
			       const struct finding *finding);
