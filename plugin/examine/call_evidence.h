// Everything gathered in one examining pass. The agent's messages are turned into evidence here.
#pragma once

#include "examine/graphs.h"
#include "examine/observation.h"
#include "verdict/candidates.h"

// Some of the autotuner's candidates for a launch.
struct tried_group {
	int64_t launch;
	int64_t number;
	struct candidate_group group;
	struct texts configurations;
	const struct damage *damage; // of its earliest wrong tensor
};

struct call_evidence {
	struct graphs *graphs; // borrowed
	struct graph_phase *phase;
	struct call_site site;
	struct arena *arena; // for all that the records point to

	// A tensor has the same position in both: what is judged of it, and what is reported.
	struct evidence_list evidence;
	struct tensor_records records;

	struct forms_message forms; // unset until the agent has sent them
	struct arena *forms_arena;
	LIST(struct stray_message) strays; // the accesses out of bounds that are faults
	LIST(struct tried_group) groups;
	struct map input_holds; // by name, the HOLDS_ bits of the inputs that were scanned
	struct impact impact;
	const struct logits *logits; // may be NULL
};

// `message` is the "examine" that begins the pass.
void call_evidence_init(struct call_evidence *call, struct graphs *graphs,
			struct graph_phase *phase, const struct message *message);
void call_evidence_deinit(struct call_evidence *call);

// NULL for NOBODY. It lasts as long as `call`.
const struct place *call_evidence_place(const struct call_evidence *call, int64_t op);
struct tensor_record call_evidence_describe(const struct call_evidence *call,
					    const struct observation *observation);
// Adds a tensor, untried, and returns its position.
int64_t call_evidence_add(struct call_evidence *call, const struct observation *observation);
// Judges the forms of a "forms" message.
void call_evidence_add_forms(struct call_evidence *call, pid_t pid, const struct message *message);
