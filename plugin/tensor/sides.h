// The saved sides of one value, element by element. It agrees with compare.h on what is wrong.
#pragma once

#include "tensor/compare.h"

enum {
	SIDES_BLOCK = 2048,
};

// Each is worse than the one before.
enum match {
	MATCH_UNSEEN,
	MATCH_EQUAL,
	MATCH_CLOSE, // it differs within tolerance, if only in the sign of zero
	MATCH_WRONG,
	MATCH_NOT_FINITE, // a NaN or an infinity differs
};

// All four are contiguous. The last two may be zeroed.
struct sides {
	struct tensor compiled;
	struct tensor eager;
	struct tensor float64;
	struct tensor seen;
	const struct dtype *dtype; // eager's own, whose steps are ULPs
	struct tolerance tolerance;
	int parts; // 2 if the last dimension holds the parts of complex numbers; otherwise 1
};

// Checks that the tensors fit together, and turns complex ones into their parts.
struct error *sides_settle(struct sides *sides);
// Up to SIDES_BLOCK elements, from a flat index. Both parts of a complex number get its result.
void sides_match(const struct sides *sides, int64_t start, size_t count, enum match *matches,
		 double *gaps);
enum match sides_match_one(const struct sides *sides, int64_t index);
// Looks at up to `budget` elements after or before `*at`, going round at the ends, for one that is
// `least` or worse. `*at` is then that element, or the last that was looked at.
bool sides_seek(const struct sides *sides, enum match least, bool forward, int64_t budget,
		int64_t *at);
