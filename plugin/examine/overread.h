// Tells a masked load's discarded lanes from a kernel's other accesses outside its buffers.
#pragma once

#include "examine/graphs.h"

// Whether `stray` is only such lanes. It is then noted for `call`, and must not become a finding.
bool overread_note(struct graphs *graphs, const json_t *call, const json_t *stray);
