// Puts a pass's findings, and what it left undecided, into the capture.
#pragma once

#include "session/dossier.h"

// A finding that an earlier call of the graph gave is not recorded again. Returns whether any was
// new.
bool findings_record(struct dossier *dossier);
