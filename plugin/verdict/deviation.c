#include "verdict/deviation.h"

#include "verdict/screen.h"

#include <math.h>

// In steps of the dtype.
static const struct limits {
	double plain;	// what a few roundings add up to
	double vouched; // the most that history excuses: a fault could hide in more
	double exact;	// an output that has been within this at each element is held to that
	double margin;	// noise varies by this factor from call to call, and from side to side
} wide = { 64, 1024, 8, 4 }, narrow = { 2, 16, 1, 2 };

static const struct limits *limits_of(bool is_narrow)
{
	return is_narrow ? &narrow : &wide;
}

static bool all_finite(const struct comparison *comparison)
{
	return !comparison->nan_mismatches && !comparison->inf_mismatches;
}

// The tolerance is one step of `dtype`, at each element's size plus the typical size.
static struct comparison compare_scaled(const struct tensor *got, const struct tensor *want,
					const struct dtype *dtype, const struct tensor *seen)
{
	double step = ldexp(1, -dtype->fraction_bits);
	double least = dtype_ulp(dtype, 0);
	struct compare_options how = {
		.tolerance = { .rtol = step,
			       .atol = fmax(step * screen_typical_size(want), least) },
		.seen = seen,
	};
	return compare(got, want, &how);
}

struct deviation deviation_measure(const struct tensor *compiled, const struct tensor *eager,
				   const struct compare_options *options)
{
	const struct deviation endless = { INFINITY, INFINITY, INFINITY, .narrow = false };
	if (!compare_possible(compiled, eager) ||
	    (options->seen && !tensor_same_shape(options->seen, eager)))
		return endless;
	struct comparison found = compare(compiled, eager, options);
	if (!found.different)
		return (struct deviation){ .holds = found.got_holds };
	if (!all_finite(&found) || eager->dtype->kind == DTYPE_INTEGER)
		return endless;
	const struct dtype *real = tensor_as_real(eager).dtype;
	return (struct deviation){
		.excess = found.excess.value,
		.scaled = compare_scaled(compiled, eager, real, options->seen).excess.value,
		.ulps = found.ulp.value,
		.narrow = real->size < sizeof(float),
		.holds = found.got_holds,
	};
}

bool deviation_is_plain(const struct deviation *deviation)
{
	return deviation->scaled <= limits_of(deviation->narrow)->plain;
}

enum later_step deviation_judge_later(const struct deviation *now, const struct deviation *history,
				      bool reported)
{
	const struct limits *limits = limits_of(now->narrow);
	if (isinf(now->scaled) || (now->excess > 1 && !reported))
		return LATER_NEEDS_EXAMINING;
	bool usual = deviation_is_plain(now) ||
		     now->scaled <= fmin(limits->margin * history->scaled, limits->vouched);
	bool as_exact =
		history->ulps > limits->exact || now->ulps <= limits->margin * limits->exact;
	bool as_near = now->excess <= fmax(1, limits->margin * history->excess);
	return usual && as_exact && as_near ? LATER_AGREES : LATER_NEEDS_FLOAT64;
}

bool deviation_is_eagers_too(const struct tensor *compiled, const struct tensor *eager,
			     const struct tensor *float64, const struct tensor *seen)
{
	if (!compare_possible(compiled, float64) || !compare_possible(eager, float64))
		return false;
	const struct dtype *real = tensor_as_real(eager).dtype;
	const struct limits *limits = limits_of(real->size < sizeof(float));
	struct comparison ours = compare_scaled(compiled, float64, real, seen);
	struct comparison theirs = compare_scaled(eager, float64, real, seen);
	// An element that is small beside the others shows only in its relative error.
	double least = limits->exact * ldexp(1, -real->fraction_bits);
	return all_finite(&ours) && all_finite(&theirs) &&
	       ours.excess.value <= limits->margin * fmax(theirs.excess.value, 1) &&
	       comparison_rms(&ours) <= limits->margin * comparison_rms(&theirs) &&
	       (theirs.rel.value > least * limits->margin ||
		ours.rel.value <= least * limits->margin * limits->margin);
}

void deviation_remember(struct deviation *history, const struct deviation *now)
{
	if (isinf(now->scaled))
		return;
	history->excess = fmax(history->excess, now->excess);
	history->scaled = fmax(history->scaled, now->scaled);
	history->ulps = fmax(history->ulps, now->ulps);
}
