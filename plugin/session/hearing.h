// Carries out the trial of one tensor: asks the agent for each replay, and measures it.
#pragma once

#include "session/sighting.h"
#include "tensor/residue.h"
#include "verdict/evidence.h"

struct hearing {
	struct sighting sighting;
	struct trial trial;
	struct tensor replayed; // eager's result, from where the current stage starts
	struct residue residue;
	struct own_error own;
	char *why; // a replay failed; or NULL
	// For a tensor found wrong: how many elements, which, and the worst of them.
	json_t *damage;
};

// The sighting has been initialised already, and the rest is zeroed.
void hearing_begin(struct hearing *hearing, const struct trial_facts *facts);
void hearing_deinit(struct hearing *hearing);
// The request for the next replay; NULL once the trial is over.
json_t *hearing_request(const struct hearing *hearing);
// Takes a "replayed" message.
void hearing_take(struct hearing *hearing, pid_t pid, const json_t *message);
// Describes a read that differs from what was written, which needs no trial.
void hearing_describe_misread(struct hearing *hearing);
