// Whether an examining pass has compared all that it had to, and so closes its entry in the ledger.
#pragma once

#include "verdict/evidence.h"

// Whether all the outputs and their forms were shown, or the phase is `faulty` whatever they hold.
bool closing_has_seen_enough(const struct evidence_list *list, int64_t outputs_due,
			     bool forms_shown, bool faulty);
// A tensor that was neither cleared nor accused, and that may have spoilt an output; or NOBODY.
int64_t closing_find_obstacle(const struct evidence_list *list);
