// A report as text for people. It reads none of the capture's other files.
#pragma once

#include "model/report.h"

#include <stdio.h>

void report_print_text(FILE *out, const struct report *report);
// Only its last part: the findings, or why there is none.
void report_print_verdict(FILE *out, const struct report *report);
