// What a finding about a whole kernel can say of the user's ops in it.
#pragma once

#include "examine/graphs.h"

// One launch in one call. Any part may be unset.
struct launch_site {
	struct call_site site;
	int64_t launch;
};

#define NO_LAUNCH ((struct launch_site){ NO_SITE, -1 })

// A finding with the kernel's name and call, and the ops in it. Here and below, what is added to a
// finding lives in `arena`.
struct finding kernel_finding(struct graphs *graphs, struct launch_site at, enum fault fault,
			      struct arena *arena);
// Adds the kernel's line, from 1, and as culprit the op that it belongs to.
void kernel_finding_at_line(struct finding *finding, struct graphs *graphs, struct launch_site at,
			    size_t line, int signal, struct arena *arena);
// The same, for the lines that use an argument. There is a culprit only if they are all one op's.
void kernel_finding_at_argument(struct finding *finding, struct graphs *graphs,
				struct launch_site at, int64_t argument, struct arena *arena);
// The caller frees it.
char *kernel_argument_name(const struct graphs *graphs, struct launch_site at, int64_t argument);
