// Keeps a run's ledger, and records what was not checked.
#pragma once

#include "examine/graphs.h"

// The entry for a call; for a key with no number, that of its graph.
void ledger_open_call(struct graphs *graphs, struct call_key call);
void ledger_close_call(struct graphs *graphs, struct call_key call);

// Records a note once, however many calls have it. An essential one leaves its call's entry open
// for good, which makes the run `unknown`.
void unchecked_take(struct graphs *graphs, const struct unchecked_message *note);
// The same for a note of our own, and for an essential one. `op` may be NOBODY.
void unchecked_note(struct graphs *graphs, struct call_site site, int64_t op, const char *what,
		    const char *why);
void unchecked_leave_open(struct graphs *graphs, struct call_site site, int64_t op,
			  const char *what, const char *why);
// Does that for each entry that nobody has closed or explained.
void unchecked_leave_all_open(struct graphs *graphs);

// For what holds of all the calls of a phase.
static inline struct call_site phase_site(const struct graph_phase *phase)
{
	return (struct call_site){ { phase->graph->number, -1, phase->phase }, "", -1 };
}
