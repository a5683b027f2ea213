// Everything gathered in one examining pass: the verdict module's docket, and beside each tensor in
// it what the report needs. The agent's messages are turned into evidence here.
#pragma once

#include "examine/graphs.h"
#include "examine/observation.h"
#include "verdict/forms.h"

struct call_evidence {
	struct graphs *graphs; // borrowed
	struct phase *phase;
	json_t *call; // the message that names the call
	struct evidence_list evidence_list;
	json_t *entries; // for each tensor of the docket, its entry in the report
	json_t *forms;	 // as the agent described them
	json_t *strays;	 // the launches that went outside their buffers
};

void call_evidence_init(struct call_evidence *call_evidence, struct graphs *graphs, struct phase *phase,
		  json_t *call);
void call_evidence_deinit(struct call_evidence *call_evidence);

// A new object; null for NOBODY.
json_t *call_evidence_place(const struct call_evidence *call_evidence, int64_t op);
// Borrowed; NULL for NOBODY.
json_t *call_evidence_entry(const struct call_evidence *call_evidence, int64_t tensor);
json_t *call_evidence_make_entry(const struct call_evidence *call_evidence, const struct observation *observation);
// Adds a sighting to the docket, untried, with its entry. Returns its position.
int64_t call_evidence_add(struct call_evidence *call_evidence, const struct observation *observation);
// Judges the forms of a "forms" message.
void call_evidence_add_forms(struct call_evidence *call_evidence, pid_t pid, const json_t *message);
