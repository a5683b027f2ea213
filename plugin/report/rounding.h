// Sentences about a finding of `rounding` or `precision`. The caller frees each, and one that the
// finding has no figures for is empty.
#pragma once

#include "model/finding.h"

// What follows "no op is miscompiled": whether there is anything to fix. It is static.
const char *rounding_conclusion(const struct finding *finding);
// Which side is nearer float64.
char *rounding_accuracy(const struct finding *finding);
// The outputs' difference, beside what one unit in the last place of the inputs does.
char *rounding_size(const struct finding *finding);
char *rounding_top1(const struct finding *finding);
// Where the difference grows. It begins in lower case.
char *rounding_growth(const struct finding *finding);
char *rounding_source(const struct source *source, bool main);
