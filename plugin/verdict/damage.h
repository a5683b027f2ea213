// Says in words which elements of a tensor are wrong. Each result belongs to the caller.
#pragma once

#include "verdict/unexplained.h"

// "every batch but the first", "the last 6 columns", "element [2, 5] alone".
char *damage_describe(const struct tensor *shape, const struct unexplained *wrong);
// "written with row stride 1617, read with 1632"; or NULL if that is not what happened.
char *damage_describe_stride(const struct tensor *read, const struct tensor *written,
			     const struct unexplained *wrong);
