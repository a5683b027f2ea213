// The answer of a run, for every front end: is something wrong, where, and what is to be done?
//
// Each list is new, and is meant to be fitted to the room at hand.
#pragma once

#include "report/outline.h"
#include "report/paragraphs.h"

#define ANSWER_CHECKED "checked: "

// The first NaN or infinity, and then the findings, folded, from the gravest down. A run that is
// `running` is not called incomplete.
struct paragraphs answer_paragraphs(const struct report *report, bool running);
// Adds what was checked, which always stays and has that label; and then what was not.
void answer_add_checked(struct paragraphs *list, const struct report *report);
// The finding that the answer leads with, or NULL.
const struct finding *answer_lead(const struct report *report);
// The call that shows it best, or NULL if none was examined.
const struct outline_call *answer_call(const struct report *report, const struct outline *outline);
