// A report as text for people. It reads only the contents of report.json, and trusts none of them.
#pragma once

#include "util/json.h"

#include <stdio.h>

void report_print_text(FILE *out, const json_t *report);
// Only its last part: the findings, or why there is none.
void report_print_verdict(FILE *out, const json_t *report);
