// Puts a pass's findings, and what it left undecided, into the capture.
#pragma once

#include "examine/call_evidence.h"

// A finding that an earlier call of the graph gave is not recorded again. Returns whether any was
// new.
bool findings_record(struct call_evidence *call_evidence);
// Then closes the call's entry in the ledger if all its outputs were settled, or says why not.
void findings_close_entry(const struct call_evidence *call_evidence, int64_t outputs_due);
