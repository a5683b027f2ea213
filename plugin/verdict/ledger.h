// The ledger of a run, and the one rule that gives its verdict and its exit status.
//
// Whatever is compiled or called opens an entry, and only a comparison that succeeded closes it. An
// error, an empty list or a failed read closes nothing, so a step that goes missing shows as
// `unknown`, and never as agreement.
#pragma once

#include "verdict/verdict.h"

#include <stddef.h>
#include <stdint.h>

struct ledger_entry {
	int64_t graph;
	int64_t call; // from 1; or 0 for a graph that has yet to be called
	bool backward;
};

// The entries that may yet be closed. One that is known to stay open moves to the report.
// A zeroed one is empty.
struct ledger {
	struct ledger_entry *pending;
	size_t count;
};

void ledger_deinit(struct ledger *ledger);
void ledger_open(struct ledger *ledger, struct ledger_entry entry);
// Does nothing if there is no such entry.
void ledger_remove(struct ledger *ledger, struct ledger_entry entry);

struct run_summary {
	unsigned found; // a bit, 1 << verdict, for the verdict of each finding
	bool open;	// an entry stayed open
	bool sound;	// it has ended, and without trouble
};

struct judgement {
	enum verdict verdict;
	enum exit_status status;
};

// The verdicts that must be allowed for a run to pass, as bits.
unsigned ledger_found(struct run_summary run);
// `allowed` has a bit, 1 << verdict, for each verdict that counts as success.
struct judgement ledger_judge(struct run_summary run, unsigned allowed);
