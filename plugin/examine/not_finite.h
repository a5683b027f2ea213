// Watches the results of each graph for the first NaN or infinity, and records where it begins.
#pragma once

#include "examine/call_evidence.h"

// Whether a NaN that both sides have would still be news in this phase.
bool not_finite_is_awaited(const struct graph_phase *phase);
// Takes the HOLDS_ bits of an output. Returns whether its call should be examined for their sake,
// which is so once for each output and kind of value.
bool not_finite_take_output(struct graph_phase *phase, struct output_name output, unsigned holds);
// Takes an input of a call that is being examined.
void not_finite_take_input(struct call_evidence *call, pid_t pid,
			   const struct input_message *message);
// Call this once the outputs have been tried. Returns whether there was news.
bool not_finite_record(struct call_evidence *call);
