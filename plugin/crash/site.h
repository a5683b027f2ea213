// Where the script was, among generated kernels, when it faulted or hung.
#pragma once

#include "examine/graphs.h"
#include "process/helper.h"

// A zeroed one is empty.
struct site {
	json_t *launch;	 // names its graph, phase and launch, and its call if that is known
	char *library;	 // of the kernel; or NULL
	json_t *offsets; // into it: where the thread may be, the innermost first
	bool inputs_saved;
	int64_t line; // of the kernel's source; or 0

	struct helper autopsy; // finds that line
	json_t *orders;
};

void site_deinit(struct site *site);
// What the agent says of the C++ kernel that is running: the fields of `launch`, "since_ms" and its
// arguments. NULL if none is. `running` is the address in its "hello".
json_t *site_read_running(pid_t pid, uint64_t running);
// While the process is stopped. It takes over `launch`, which may be NULL, and saves its inputs.
void site_take(struct site *site, struct graphs *graphs, pid_t pid, json_t *launch,
		uint64_t pc, uint64_t sp);

// Starts to look for the line, in a process of its own. False if there is nothing to look for.
bool site_start_autopsy(struct site *site, const struct graphs *graphs, const char *python);
// False once it has ended, with or without a line.
bool site_continue_autopsy(struct site *site);
