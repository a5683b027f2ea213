// Turns the diagnoses of an examining pass into the report's findings.
#pragma once

#include "examine/call_evidence.h"

// Records those that are new, and what could not be tried. Returns whether any was new.
bool findings_record(struct call_evidence *call);
// Closes the call's entry in the ledger, or says why it stays open.
void findings_close_entry(const struct call_evidence *call, int64_t outputs_due);
