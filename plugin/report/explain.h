// Puts a finding into words, once, for every front end.
#pragma once

#include "model/finding.h"

// Sets `summary`, a sentence or two, and `evidence`, a list of them, from the finding's other
// members. A finding about a whole kernel has its summary already. The words live in `arena`.
void explain_finding(struct finding *finding, struct arena *arena);
