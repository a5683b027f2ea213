// What a pass has learnt of the autotuner's candidates, and what the findings say of that.
#pragma once

#include "examine/call_evidence.h"
#include "examine/trial_driver.h"

// Takes the finished trial of a tensor that has a candidate.
void tuning_take(struct call_evidence *call, const struct trial_driver *driver);
// A launch's configurations, for a finding in it. Unset if they were not tried.
struct configurations tuning_describe(const struct call_evidence *call, int64_t launch);
// Whether this is a launch's first wrong group, and the script's own call had a right one.
bool tuning_is_latent_fault(const struct call_evidence *call, const struct tried_group *tried);
struct finding tuning_finding(const struct call_evidence *call, const struct tried_group *tried);
// Lists the groups that could not be judged.
void tuning_note_undecided(const struct call_evidence *call);
