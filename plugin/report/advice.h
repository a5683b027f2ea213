// What to do about a finding that is not a compiler bug.
#pragma once

#include "model/report.h"
#include "util/text.h"

// A new list of sentences: why this is expected, and then what to change. Empty for other verdicts.
struct lines advice_for(const struct finding *finding);
