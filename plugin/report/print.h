// Output for the text report. Control characters from a capture never reach the terminal.
#pragma once

#include "util/alloc.h"

#include <stdio.h>

// One line, without trailing spaces.
void print_line(FILE *out, const char *format, ...) PRINTF_LIKE(2, 3);
// A paragraph, wrapped. Its first line starts with `first`, and the others are indented as far.
void print_paragraph(FILE *out, const char *first, const char *format, ...) PRINTF_LIKE(3, 4);
// The width that a paragraph is wrapped to, and the lines of a screen that one takes at a width.
int print_width(FILE *out);
int print_height(int width, const char *first, const char *text);
