#include "session/pauses.h"

#include "report/words.h"
#include "util/alloc.h"

#include <string.h>

static bool ends_with_path(const char *path, const char *end)
{
	size_t length = strlen(path);
	size_t wanted = strlen(end);
	return wanted <= length && strcmp(path + length - wanted, end) == 0 &&
	       (wanted == length || path[length - wanted - 1] == '/');
}

bool breakpoint_names_result(const char *name, const struct place *place)
{
	long long line = place->line < 0 ? 0 : place->line;
	auto_free char *number = xasprintf("%lld", line);
	auto_free char *whole = xasprintf("%s:%lld", place->file, line);
	const char *module = place->module;
	size_t length = strlen(name);
	return strcmp(name, place->op) == 0 || strcmp(name, number) == 0 ||
	       ends_with_path(whole, name) || ends_with_path(name, whole) ||
	       (strncmp(module, name, length) == 0 && (!module[length] || module[length] == '.'));
}

static char *reason_in_result(const struct pauses *pauses, const struct tensor_record *tensor)
{
	// An output that repeats a kernel's result is not listed, and has no id.
	if (tensor->id < 0)
		return NULL;
	auto_free char *op = place_in_words(&tensor->place);
	if (pauses->goal == GOAL_DIVERGENCE && (tensor->out_of_tolerance || tensor->damage))
		return xasprintf("%s diverges", op);
	foreach (name, pauses->breakpoints)
		if (breakpoint_names_result(*name, &tensor->place))
			return xasprintf("breakpoint at %s", op);
	return NULL;
}

static bool look_at_results(const struct pauses *pauses, struct pause *pause,
			    struct tensor_records tensors)
{
	free(take(pause->reason));
	for (size_t i = pause->looked_at; i < tensors.count && !pause->reason; i++)
		pause->reason = reason_in_result(pauses, &tensors.items[i]);
	pause->looked_at = tensors.count;
	return pause->reason || pauses->goal == GOAL_KERNEL;
}

bool pauses_after_pass(const struct pauses *pauses, struct pause *pause,
		       struct tensor_records tensors)
{
	return look_at_results(pauses, pause, tensors) || pauses->goal == GOAL_CALL;
}

bool breakpoint_names_kernel(const char *name, const char *kernel)
{
	auto_free char *brief = kernel_in_brief(kernel);
	return strcmp(name, kernel) == 0 || strcmp(name, brief) == 0;
}

bool pauses_before_kernel(const struct pauses *pauses, struct pause *pause,
			  struct tensor_records tensors, const char *kernel)
{
	bool due = look_at_results(pauses, pause, tensors);
	auto_free char *brief = kernel ? kernel_in_brief(kernel) : NULL;
	foreach (name, pauses->breakpoints)
		if (kernel && !pause->reason && breakpoint_names_kernel(*name, kernel))
			pause->reason = xasprintf("breakpoint at %s", brief);
	return due || pause->reason;
}
