// Puts a pass's findings, and what it left undecided, into the capture.
#pragma once

#include "session/dossier.h"

// A finding that an earlier call of the graph gave is not recorded again. Returns whether any was
// new.
bool findings_record(struct dossier *dossier);
// Then closes the call's entry in the ledger if all its outputs were settled, or says why not.
void findings_close_entry(const struct dossier *dossier, int64_t outputs_due);
