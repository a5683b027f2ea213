// Writes text from outside into GitHub's Markdown, so that it stays text.
#pragma once

#include <stdio.h>

void markup_text(FILE *out, const char *raw);
// `markup` is ours, and goes before the text.
void markup_line(FILE *out, const char *markup, const char *text);
// A fenced block, after an empty line.
void markup_code(FILE *out, const char *language, const char *code);
