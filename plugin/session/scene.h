// Where the script was, among generated kernels, when it faulted or hung.
#pragma once

#include "session/catalog.h"
#include "session/child.h"

// A zeroed one is empty.
struct scene {
	json_t *launch;	 // names its graph, phase and launch, and its call if that is known
	char *library;	 // of the kernel; or NULL
	json_t *offsets; // into it: where the thread may be, the innermost first
	bool inputs_saved;
	int64_t line; // of the kernel's source; or 0

	struct child autopsy; // finds that line
	json_t *orders;
};

void scene_deinit(struct scene *scene);
// What the agent says of the C++ kernel that is running: the fields of `launch`, "since_ms" and its
// arguments. NULL if none is. `running` is the address in its "hello".
json_t *scene_read_running(pid_t pid, uint64_t running);
// While the process is stopped. It takes over `launch`, which may be NULL, and saves its inputs.
void scene_take(struct scene *scene, struct catalog *catalog, pid_t pid, json_t *launch,
		uint64_t pc, uint64_t sp);

// Starts to look for the line, in a process of its own. False if there is nothing to look for.
bool scene_start_autopsy(struct scene *scene, const struct catalog *catalog, const char *python);
// False once it has ended, with or without a line.
bool scene_continue_autopsy(struct scene *scene);
