// The settings of a finding's call that are not PyTorch's defaults, as the agent worded them for a
// published report. They are a part of the call's recipe.
#pragma once

#include "model/report.h"

// Unset if the capture does not have them. They live in `arena`.
struct texts settings_load(const char *capture, const struct report *report,
			   const struct finding *finding, struct arena *arena);
