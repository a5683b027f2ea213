#include "verdict/kernel_faults.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

// Ordinary padding reads outside its input. As a finding, that would stand in front of the real
// answer.
bool kernel_access_is_fault(bool write, bool masked, bool used)
{
	return write || !masked || used;
}

static bool is_from(const struct evidence_list *list, int64_t tensor, int64_t launch)
{
	return tensor != NOBODY && list->items[tensor].launch == launch;
}

bool kernel_access_supports(const struct evidence_list *list, const struct diagnosis *diagnosis,
			    int64_t launch)
{
	return diagnosis->verdict == VERDICT_MISCOMPILE &&
	       (is_from(list, diagnosis->tensor, launch) ||
		is_from(list, diagnosis->other, launch));
}

bool kernel_signal_is_fault(int status)
{
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT;
}

bool kernel_line_can_raise(const char *line, int signal)
{
	if (signal == SIGFPE)
		return strpbrk(line, "/%") || strstr(line, "div") || strstr(line, "mod") ||
		       strstr(line, "remainder");
	if (signal == SIGSEGV || signal == SIGBUS)
		return strchr(line, '[') || strstr(line, "*(") || strstr(line, "_ptr") ||
		       strstr(line, "load") || strstr(line, "store");
	return true;
}
