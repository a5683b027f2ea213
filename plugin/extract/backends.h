// Runs an excerpt in eager, in float64 and under each backend that maintainers ask about, and
// measures the results against each other.
#pragma once

#include "capture/remedy.h"
#include "extract/runner.h"

// Fills in all but `of_repro`, from the recipe's arena. There are no runs if the script does not
// run in eager.
struct error *backends_measure(struct runner *runner, const struct excerpt *excerpt,
			       struct backends *ret);
