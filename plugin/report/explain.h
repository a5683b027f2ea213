// Puts a finding into words, once, for every front end.
#pragma once

#include "util/json.h"

// Adds "summary", a sentence or two, and "evidence", a list of them, from the finding's other
// fields.
void explain_finding(json_t *finding);
// Adds the "evidence" of a finding about a whole kernel, which has its summary already.
void explain_kernel_finding(json_t *finding);
