// A custom op that broke what its registration declares.
#pragma once

#include "examine/graphs.h"

void breach_take(struct graphs *graphs, struct graph_phase *phase,
		 const struct breach_message *message);
