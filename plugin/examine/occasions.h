// Says when something happened in the user's terms, and which line of their own led there.
#pragma once

#include "examine/graphs.h"

// A call of this phase begins. It keeps the arena of the "call" message.
void occasions_take_call(struct graph_phase *phase, const struct message *message);

// Each result lives in `arena`, and `place` may be NULL.
struct occasion occasion_from(struct graphs *graphs, const struct call_occasion *given,
			      const struct place *place, struct arena *arena);
// It is unset unless `call` is the latest of its graph and phase.
struct occasion occasion_of(struct graphs *graphs, struct call_key call, const struct place *place,
			    struct arena *arena);

// Adds a finding to the capture, with the occasion of its call.
void occasions_add_finding(struct graphs *graphs, struct finding finding);
