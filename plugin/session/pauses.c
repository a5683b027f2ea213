#include "session/pauses.h"

#include "report/words.h"
#include "util/alloc.h"

#include <string.h>

void pauses_deinit(struct pauses *pauses)
{
	json_decref(pauses->breakpoints);
	free(pauses->reason);
}

void pauses_begin_pass(struct pauses *pauses)
{
	pauses->looked_at = 0;
}

static bool ends_with_path(const char *path, const char *end)
{
	size_t length = strlen(path);
	size_t wanted = strlen(end);
	return wanted <= length && strcmp(path + length - wanted, end) == 0 &&
	       (wanted == length || path[length - wanted - 1] == '/');
}

bool breakpoint_names_result(const char *name, const json_t *entry)
{
	long long line = (long long)field_integer(entry, "line", 0);
	auto_free char *number = xasprintf("%lld", line);
	auto_free char *place = xasprintf("%s:%lld", field_string(entry, "file"), line);
	const char *module = field_string(entry, "module");
	size_t length = strlen(name);
	return strcmp(name, field_string(entry, "op")) == 0 || strcmp(name, number) == 0 ||
	       ends_with_path(place, name) || ends_with_path(name, place) ||
	       (strncmp(module, name, length) == 0 && (!module[length] || module[length] == '.'));
}

static char *reason_in_result(const struct pauses *pauses, const json_t *entry)
{
	// An output that repeats a kernel's result is not listed, and has no id.
	if (!field(entry, "id"))
		return NULL;
	auto_free char *op = place_in_words(entry);
	if (pauses->goal == GOAL_DIVERGENCE &&
	    (field_integer(entry, "out_of_tolerance", 0) || field(entry, "damage")))
		return xasprintf("%s diverges", op);
	size_t i;
	json_t *name;
	json_array_foreach (pauses->breakpoints, i, name)
		if (breakpoint_names_result(json_string_value(name), entry))
			return xasprintf("breakpoint at %s", op);
	return NULL;
}

static bool look_at_results(struct pauses *pauses, const json_t *entries)
{
	free(take(pauses->reason));
	size_t count = json_array_size(entries);
	for (size_t i = pauses->looked_at; i < count && !pauses->reason; i++)
		pauses->reason = reason_in_result(pauses, json_array_get(entries, i));
	pauses->looked_at = count;
	return pauses->reason || pauses->goal == GOAL_KERNEL;
}

bool pauses_after_pass(struct pauses *pauses, const json_t *entries)
{
	return look_at_results(pauses, entries) || pauses->goal == GOAL_CALL;
}

bool breakpoint_names_kernel(const char *name, const char *kernel)
{
	auto_free char *brief = kernel_in_brief(kernel);
	return strcmp(name, kernel) == 0 || strcmp(name, brief) == 0;
}

bool pauses_before_kernel(struct pauses *pauses, const json_t *entries, const char *kernel)
{
	bool pause = look_at_results(pauses, entries);
	auto_free char *brief = kernel ? kernel_in_brief(kernel) : NULL;
	size_t i;
	json_t *name;
	json_array_foreach (pauses->breakpoints, i, name)
		if (kernel && !pauses->reason &&
		    breakpoint_names_kernel(json_string_value(name), kernel))
			pauses->reason = xasprintf("breakpoint at %s", brief);
	return pause || pauses->reason;
}
