// Measures what the outputs' differences come to, for a finding about rounding.
#pragma once

#include "examine/call_evidence.h"

// Takes an output that has been tried, at position `tensor` of the call's evidence.
void impact_take_output(struct call_evidence *call, int64_t tensor,
			const struct observation *output);
