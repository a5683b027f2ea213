#include "report/advice.h"

#include "report/words.h"
#include "util/alloc.h"

#include <float.h>

// Takes over `sentence`.
static void add(struct lines *list, char *sentence)
{
	*list_add(*list) = sentence;
}

static void advise_on_tests(struct lines *list, const struct finding *finding)
{
	double floor = finding->noise_floor;
	add(list,
	    xstrdup("In the test: compare each side with a float64 run, and not with the other."));
	if (floor > 0 && floor < DBL_MAX)
		add(list,
		    xasprintf("A tolerance below the noise floor, %.2g, asks more of the compiler"
			      " than eager can promise itself.",
			      floor));
}

struct lines advice_for(const struct finding *finding)
{
	struct lines advice = { 0 };
	struct lines *list = &advice;
	auto_free char *culprit = place_in_words(finding->culprit);
	if (finding->verdict == VERDICT_ROUNDING) {
		add(list,
		    xstrdup("The compiler may reorder sums, fuse a multiplication with an addition,"
			    " and use its own mathematical functions. Each changes the last bits of"
			    " a result, and this model makes those bits matter."));
		add(list,
		    xasprintf("In the model: keep the input of %s away from where it is steep, with"
			      " a larger eps or a clamp; or compute up to there in a wider dtype.",
			      culprit));
		advise_on_tests(list, finding);
	} else if (finding->verdict == VERDICT_PRECISION) {
		add(list,
		    xstrdup("Eager rounds to float16 or bfloat16 after every op. A fused kernel"
			    " computes in float32 and rounds only what it stores, so it is usually"
			    " the more accurate of the two."));
		add(list,
		    xasprintf("In the model: give %s float32 inputs, so that nothing hangs on a"
			      " rounding; or, to match eager, try Inductor's "
			      "emulate_precision_casts.",
			      culprit));
		advise_on_tests(list, finding);
	} else if (finding->verdict == VERDICT_RNG) {
		add(list,
		    xstrdup("Inductor draws random numbers inside its kernels, from a generator of"
			    " its own. One seed does not give the same draws as in eager."));
		add(list,
		    xasprintf(
			    "In the model: nothing is wrong. For the same draws on both sides, make"
			    " them outside the compiled function and pass them to %s.",
			    culprit));
		add(list, xstrdup("In the test: compare statistics, turn the random op off, or try"
				  " Inductor's fallback_random."));
	}
	return advice;
}
