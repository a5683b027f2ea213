// What to do about a finding that is not a compiler bug.
#pragma once

#include "util/json.h"

// A new list of sentences: why this is expected, and then what to change. Empty for other verdicts.
json_t *advice_for(const json_t *finding);
