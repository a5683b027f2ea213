#include "verdict/exception.h"

#include "verdict/deviation.h"

bool exception_argument_agrees(const struct tensor *compiled, const struct tensor *eager)
{
	struct deviation found = deviation_measure(compiled, eager, &(struct compare_options){ 0 });
	return deviation_is_plain(&found);
}

// A custom op is not run again, so its exception is eager's too only if its arguments were.
enum exception_outcome exception_judge(bool arguments_agree, bool eager_raised, bool crashed)
{
	if (!arguments_agree)
		return EXCEPTION_UNDECIDED;
	if (eager_raised)
		return EXCEPTION_EAGERS_TOO;
	return crashed ? EXCEPTION_OF_CRASH : EXCEPTION_FAULT;
}
