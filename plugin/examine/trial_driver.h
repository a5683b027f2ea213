// Carries out the trial of one tensor: asks the agent for each replay, and measures it.
#pragma once

#include "examine/observation.h"
#include "verdict/unexplained.h"
#include "verdict/evidence.h"

struct trial_driver {
	struct observation observation;
	struct trial trial;
	struct tensor replayed; // eager's result, from where the current stage starts
	struct unexplained unexplained;
	struct own_error own;
	char *why; // a replay failed; or NULL
	// For a tensor found wrong: how many elements, which, and the worst of them.
	json_t *damage;
};

// The sighting has been initialised already, and the rest is zeroed.
void trial_driver_begin(struct trial_driver *trial_driver, const struct trial_facts *facts);
void trial_driver_deinit(struct trial_driver *trial_driver);
// The request for the next replay; NULL once the trial is over.
json_t *trial_driver_request(const struct trial_driver *trial_driver);
// Takes a "replayed" message.
void trial_driver_take(struct trial_driver *trial_driver, pid_t pid, const json_t *message);
// Describes a read that differs from what was written, which needs no trial.
void trial_driver_describe_misread(struct trial_driver *trial_driver);
