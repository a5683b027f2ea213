// What a report concludes, as paragraphs for a front end to wrap.
//
// Each function returns a new list of objects with a "label", which may be empty, and a "text".
#pragma once

#include "util/json.h"

// The label of a paragraph that supports the one before it.
#define PARAGRAPH_ITEM "  - "

json_t *paragraphs_of_finding(const json_t *finding);
// Why there is no finding, or why there may be more.
json_t *paragraphs_of_ending(const json_t *report);
// Every finding, and then that.
json_t *paragraphs_of_verdict(const json_t *report);
// What was not checked, how the script ended, and the first divergence.
json_t *paragraphs_of_background(const json_t *report);
