// A custom op that broke what its registration declares.
#pragma once

#include "examine/graphs.h"

// It borrows both, and has no words yet.
struct finding breach_finding(const struct breach *breach, const struct place *culprit);
void breach_take(struct graphs *graphs, struct graph_phase *phase,
		 const struct breach_message *message);
