// What a report concludes, as paragraphs for a front end to wrap.
#pragma once

#include "model/report.h"

// The label of a paragraph that supports the one before it.
#define PARAGRAPH_ITEM "  - "

struct paragraph {
	char *label; // may be empty
	char *text;
	// Where room is short, those with the greatest go first. One with 0 always stays.
	int detail;
};

struct paragraphs {
	struct paragraph *items;
	size_t count;
};

void paragraphs_deinit(struct paragraphs *paragraphs);
#define auto_paragraphs __attribute__((cleanup(paragraphs_deinit)))

// One whose text is empty is left out.
void paragraphs_add(struct paragraphs *list, int detail, const char *label, const char *format, ...)
	PRINTF_LIKE(4, 5);

// Each of these adds to `list`.
void paragraphs_add_not_finite(struct paragraphs *list, const struct report *report,
			       const struct not_finite *event);
void paragraphs_add_own_line(struct paragraphs *list, int detail, const struct occasion *occasion);
void paragraphs_add_note(struct paragraphs *list, int detail, const struct unchecked *note);
void paragraphs_add_process(struct paragraphs *list, int detail, const struct process *process,
			    bool is_shown);
void paragraphs_add_rank(struct paragraphs *list, int detail, const struct rank *rank);
void paragraphs_add_first_divergence(struct paragraphs *list, int detail,
				     const struct report *report);
// How the script ended, if it failed.
void paragraphs_add_script_status(struct paragraphs *list, int detail, const struct report *report);
void paragraphs_add_virtual(struct paragraphs *list, const struct run *run);

// Each of these makes a new list.
struct paragraphs paragraphs_of_not_finite(const struct report *report);
struct paragraphs paragraphs_of_finding(const struct report *report, const struct finding *finding);
// Why there is no finding, or why there may be more; and then the next.
struct paragraphs paragraphs_of_ending(const struct report *report);
// Each process of the run with its verdict, the gravest first. It is empty if there is only one.
struct paragraphs paragraphs_of_processes(const struct report *report);
// The first NaN or infinity, every finding, and then the ending.
struct paragraphs paragraphs_of_verdict(const struct report *report);
// What was not checked, how the script ended, and the first divergence.
struct paragraphs paragraphs_of_background(const struct report *report);
