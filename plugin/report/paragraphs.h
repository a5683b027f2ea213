// What a report concludes, as paragraphs for a front end to wrap.
#pragma once

#include "model/report.h"

// The label of a paragraph that supports the one before it.
#define PARAGRAPH_ITEM "  - "

struct paragraph {
	char *label; // may be empty
	char *text;
};

struct paragraphs {
	struct paragraph *items;
	size_t count;
};

void paragraphs_deinit(struct paragraphs *paragraphs);
#define auto_paragraphs __attribute__((cleanup(paragraphs_deinit)))

// Each of these makes a new list.
struct paragraphs paragraphs_of_finding(const struct report *report, const struct finding *finding);
// Why there is no finding, or why there may be more; and then the next.
struct paragraphs paragraphs_of_ending(const struct report *report);
// Each process of the run with its verdict, the gravest first. It is empty if there is only one.
struct paragraphs paragraphs_of_processes(const struct report *report);
// Every finding, and then the ending.
struct paragraphs paragraphs_of_verdict(const struct report *report);
// What was not checked, how the script ended, and the first divergence.
struct paragraphs paragraphs_of_background(const struct report *report);
