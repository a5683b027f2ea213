// A report to file, in GitHub's Markdown. Whatever comes from the capture stays text.
#pragma once

#include "capture/remedy.h"
#include "model/report.h"

#include <stdio.h>

void markdown_print(FILE *out, const char *capture, const struct report *report);
// Only the finding of that `number`, from 1, with the given remedies in place of the capture's.
void markdown_print_finding(FILE *out, const char *capture, const struct report *report,
			    size_t number, const struct remedies *remedies);
