// Whether an examining pass has compared all that it had to, and so closes its entry in the ledger.
#pragma once

#include "verdict/evidence.h"

// The number of outputs that were shown.
size_t closing_count_outputs(const struct evidence_list *evidence_list);
// A tensor that was neither cleared nor accused, and that may have spoilt an output; or NOBODY.
int64_t closing_find_obstacle(const struct evidence_list *evidence_list);
