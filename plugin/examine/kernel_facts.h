// What a finding about a whole kernel can say of the user's ops in it.
#pragma once

#include "examine/graphs.h"

// A new finding, with the kernel's name and place and the "ops" in it. `launch` is a message that
// names the call and the launch; it may be NULL, or lack either.
json_t *kernel_finding(struct graphs *graphs, const char *verdict, const json_t *launch);
// Adds the kernel's line, from 1, and as culprit the op that it belongs to.
void kernel_finding_at_line(json_t *finding, struct graphs *graphs, const json_t *launch,
			    size_t line);
// The same, for the lines that use an argument. There is a culprit only if they are all one op's.
// Returns the argument's name, which the caller frees.
char *kernel_finding_at_argument(json_t *finding, struct graphs *graphs, const json_t *launch,
				 size_t argument);
// The caller frees it.
char *kernel_argument_name(struct graphs *graphs, const json_t *launch, size_t argument);
