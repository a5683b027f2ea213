// A report to file, in GitHub's Markdown. Whatever comes from the capture stays text.
#pragma once

#include "util/json.h"

#include <stdio.h>

void markdown_print(FILE *out, const char *capture, const json_t *report);
// Only the finding of that `number`, from 1, with the given repro in place of the capture's.
void markdown_print_finding(FILE *out, const char *capture, const json_t *report, size_t number,
			    const json_t *repro);
