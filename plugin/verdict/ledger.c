#include "verdict/ledger.h"

#include "util/alloc.h"

#include <string.h>

void ledger_deinit(struct ledger *ledger)
{
	free(ledger->pending);
	*ledger = (struct ledger){ 0 };
}

void ledger_open(struct ledger *ledger, struct ledger_entry entry)
{
	*append(ledger->pending, ledger->count) = entry;
}

void ledger_remove(struct ledger *ledger, struct ledger_entry entry)
{
	for (size_t i = 0; i < ledger->count; i++) {
		struct ledger_entry *own = &ledger->pending[i];
		if (own->graph != entry.graph || own->call != entry.call ||
		    own->backward != entry.backward)
			continue;
		memmove(own, own + 1, (--ledger->count - i) * sizeof(*own));
		return;
	}
}

// Allowing a verdict also allows the harmless ones below it. It never allows a fault, or something
// that was not checked: each of those must be named.
static enum exit_status status_of(unsigned found, unsigned allowed)
{
	bool covered = false;
	for (int i = 0; i < VERDICT_COUNT; i++) {
		enum verdict verdict = (enum verdict)i;
		bool named = allowed & 1U << verdict;
		if (!(found & 1U << verdict))
			continue;
		if (!named && !(covered && verdict > VERDICT_UNKNOWN))
			return verdict_exit_status(verdict);
		covered = true;
	}
	return EXIT_AGREES;
}

unsigned ledger_found(struct run_summary run)
{
	return run.found | (run.open || !run.sound ? 1U << VERDICT_UNKNOWN : 0);
}

struct judgement ledger_judge(struct run_summary run, unsigned allowed)
{
	unsigned found = ledger_found(run);
	return (struct judgement){
		.verdict = (enum verdict)__builtin_ctz(found | 1U << VERDICT_NONE),
		.status = run.sound ? status_of(found, allowed) : EXIT_TROUBLE,
	};
}
