#include "examine/unchecked.h"

#include "examine/occasions.h"

static struct ledger_entry entry_of(struct call_key call)
{
	return (struct ledger_entry){ call.graph, call.number < 0 ? 0 : call.number,
				      call.phase == PHASE_BACKWARD };
}

void ledger_open_call(struct graphs *graphs, struct call_key call)
{
	ledger_open(&graphs->ledger, entry_of(call));
}

void ledger_close_call(struct graphs *graphs, struct call_key call)
{
	ledger_remove(&graphs->ledger, entry_of(call));
}

void unchecked_take(struct graphs *graphs, const struct unchecked_message *note)
{
	struct unchecked record = { note->what,
				    note->why,
				    note->essential,
				    note->essential ? note->remedy : "",
				    graphs_place(graphs, note->site, note->op),
				    NO_OCCASION };
	struct unchecked in_any_call = record;
	in_any_call.place.call.number = -1;
	auto_free char *key = record_format(&unchecked_type, &in_any_call);
	if (map_add(&graphs->unchecked, key)) {
		auto_arena struct arena *arena = arena_create(NULL);
		if (note->essential)
			record.occasion =
				occasion_of(graphs, note->site.call, &record.place, arena);
		capture_add_unchecked(graphs->capture, &record);
	}
	if (!note->essential)
		return;
	graphs->has_open = true;
	// The report has it from here on, and nothing takes it out of there.
	ledger_close_call(graphs, note->site.call);
	ledger_close_call(graphs, (struct call_key){ .graph = note->site.call.graph });
}

void unchecked_note(struct graphs *graphs, struct call_site site, int64_t op, const char *what,
		    const char *why)
{
	unchecked_take(graphs,
		       &(struct unchecked_message){ site, op, what, why, .essential = false });
}

void unchecked_leave_open(struct graphs *graphs, struct call_site site, int64_t op,
			  const char *what, const char *why)
{
	unchecked_take(graphs,
		       &(struct unchecked_message){ site, op, what, why, .essential = true });
}

void unchecked_leave_all_open(struct graphs *graphs)
{
	if (graphs->owing > 0)
		unchecked_leave_open(graphs, NO_SITE, NOBODY, "a call against your own Python",
				     "the run ended first, and nothing else compares its results");
	while (graphs->ledger.count) {
		struct ledger_entry entry = graphs->ledger.pending[0];
		struct call_site site = NO_SITE;
		site.call = (struct call_key){ entry.graph, entry.call ? entry.call : -1,
					       entry.backward ? PHASE_BACKWARD : PHASE_FORWARD };
		unchecked_leave_open(graphs, site, NOBODY, "its results",
				     entry.call ? "the run ended before they had been compared"
						: "it was compiled, and no call of it was seen");
	}
}
