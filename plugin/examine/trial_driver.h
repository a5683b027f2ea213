// Carries out the trial of one tensor: asks the agent for each replay, and measures it.
#pragma once

#include "examine/observation.h"
#include "verdict/damage.h"
#include "verdict/evidence.h"

struct trial_driver {
	struct observation observation;
	struct trial trial; // of the current slab; at the end, of the whole
	struct trial whole;
	struct own_error own;
	struct own_error own_before; // without the latest replay, which other draws may replace
	double squares[2];	     // of the compiled side's errors and of eager's, for `own`
	struct replay replay;	     // the latest that was asked for
	const char *why;	     // a replay failed; or NULL
	const struct damage *damage; // for a tensor found wrong; or NULL
	struct damage_map wrong;
	struct damage worst; // as much of `damage` as is known while there are slabs left
	double worst_beyond;
	struct arena *arena; // borrowed, for `why` and `damage`

	// The current slab. A small tensor has just one.
	struct slab slab;
	struct tensor compiled;
	struct tensor seen;
	struct compare_options options;
	struct tensor replayed; // eager's result, from where the current stage starts
	struct unexplained unexplained;
	struct unexplained inaccurate;
};

// The caller sets `arena`, and initialises `observation`. This zeroes it again.
void trial_driver_deinit(struct trial_driver *driver);
void trial_driver_begin(struct trial_driver *driver, const struct trial_facts *facts);
// Asks for the next replay. False once the trial is over.
bool trial_driver_next(struct trial_driver *driver, struct tensor_reply *ret);
void trial_driver_take(struct trial_driver *driver, pid_t pid,
		       const struct replayed_message *message);
// Describes a read that differs from what was written, which needs no trial.
void trial_driver_describe_misread(struct trial_driver *driver);
