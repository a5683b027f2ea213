#include "verdict/assignments.h"

#include <string.h>
#include <sys/param.h>

static const struct assignment *counterpart(const struct assignments *others,
					    const struct assignment *own)
{
	foreach (other, *others)
		if (other->line == own->line && strcmp(other->name, own->name) == 0 &&
		    strcmp(other->file, own->file) == 0)
			return other;
	return NULL;
}

struct misassignment assignments_part(const struct assignments *python,
				      const struct assignments *compiled)
{
	struct misassignment found = { 0 };
	size_t earliest = SIZE_MAX;
	foreach (own, *python) {
		const struct assignment *other = counterpart(compiled, own);
		size_t shared = other ? MIN(own->values.count, other->values.count) : 0;
		for (size_t at = 0; at < shared && at < earliest; at++) {
			if (strcmp(own->values.items[at], other->values.items[at]) == 0)
				continue;
			found = (struct misassignment){ other, own->values.items[at],
							other->values.items[at] };
			earliest = at;
		}
	}
	return found;
}
