// Carries out the trial of one tensor: asks the agent for each replay, and measures it.
#pragma once

#include "examine/observation.h"
#include "verdict/evidence.h"
#include "verdict/unexplained.h"

struct trial_driver {
	struct observation observation;
	struct trial trial;
	struct tensor replayed; // eager's result, from where the current stage starts
	struct unexplained unexplained;
	struct unexplained inaccurate;
	struct own_error own;
	struct replay replay;	     // the latest that was asked for
	const char *why;	     // a replay failed; or NULL
	const struct damage *damage; // for a tensor found wrong; or NULL
	struct arena *arena;	     // borrowed, for those two
};

// The caller sets `arena`, and initialises `observation` and then `trial`. This zeroes it again.
void trial_driver_deinit(struct trial_driver *driver);
void trial_driver_take(struct trial_driver *driver, pid_t pid,
		       const struct replayed_message *message);
// Describes a read that differs from what was written, which needs no trial.
void trial_driver_describe_misread(struct trial_driver *driver);
