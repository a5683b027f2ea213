// Measures how far one tensor is from another of the same shape. The two may differ in dtype and
// strides, but are both complex or both real. What a difference means is left to verdict/.
#pragma once

#include "tensor/tensor.h"

// An element is within tolerance if |got - want| <= atol + rtol * |want|.
struct tolerance {
	double rtol;
	double atol;
};

struct extreme {
	double value;
	int64_t index; // flat; the first of equals; -1 while the value is 0
};

// The kinds of value that are not finite, as bits.
enum {
	HOLDS_NAN = 1 << 0,
	HOLDS_PLUS_INFINITY = 1 << 1,
	HOLDS_MINUS_INFINITY = 1 << 2,
	HOLDS_INFINITY = HOLDS_PLUS_INFINITY | HOLDS_MINUS_INFINITY,
};

// Two NaNs are equal, and so are two infinities of one sign. An element where just one side is
// finite, or where the non-finite values differ, is out of tolerance but adds to no extreme or sum.
struct comparison {
	int64_t compared;
	int64_t different;
	int64_t out_of_tolerance;
	int64_t first_out; // -1 if there is none
	int64_t nan_mismatches;
	int64_t nan_sign_mismatches; // of real numbers
	int64_t inf_mismatches;
	int64_t zero_sign_mismatches; // these do not count as different
	unsigned got_holds;
	unsigned want_holds;
	struct extreme abs;
	struct extreme rel;    // over the elements where `want` is not zero
	struct extreme ulp;    // in steps of the dtype of `want`, at its value
	struct extreme excess; // the difference as a multiple of the tolerance
	double sum_squares;
	bool unread; // a piece of a far tensor could not be read, and counts as a NaN on one side
};

enum compare_method {
	COMPARE_BEST,	// the widest vectors that this processor has
	COMPARE_SCALAR, // one element at a time: the definition
	COMPARE_VECTOR_128,
	COMPARE_VECTOR_256,
	COMPARE_VECTOR_512,
};

struct compare_options {
	struct tolerance tolerance;
	const struct tensor *seen; // only the elements that are not zero in it count; or NULL
	enum compare_method method;
	int threads; // 0 chooses by size and by the processors at hand
};

bool compare_method_available(enum compare_method method);
bool compare_possible(const struct tensor *got, const struct tensor *want);
struct comparison compare(const struct tensor *got, const struct tensor *want,
			  const struct compare_options *options);

// The HOLDS_ bits of one tensor. `seen` is as in the options.
unsigned compare_holds(const struct tensor *tensor, const struct tensor *seen);

// The root mean square of the finite differences.
double comparison_rms(const struct comparison *comparison);

static inline bool comparison_is_exact(const struct comparison *comparison)
{
	return !comparison->different && !comparison->zero_sign_mismatches &&
	       !comparison->nan_sign_mismatches;
}
