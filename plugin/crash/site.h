// Where the script was, among generated kernels, when it faulted or hung.
#pragma once

#include "examine/kernel_facts.h"
#include "process/helper.h"

struct crash_site {
	struct launch_site at;	// as far as it is known
	int64_t since_ms;	// when that launch began, if the agent said; or 0
	char *library;		// of the kernel; or NULL
	struct numbers offsets; // into it: where the thread may be, the innermost first
	bool inputs_saved;
	int signal;   // that was raised there, which a handler may turn into another; or 0
	int64_t line; // of the kernel's source; or 0

	struct helper search;		 // for that line
	const struct graph_phase *phase; // that it is searched in
};

void crash_site_init(struct crash_site *site);
void crash_site_deinit(struct crash_site *site);

static inline bool crash_site_has_launch(const struct crash_site *site)
{
	return site->at.site.call.graph >= 0;
}

// Reads what the agent says of the C++ kernel that is running, from the address in its "hello".
// False if none is.
bool crash_read_running(pid_t pid, uint64_t address, struct message *ret);
// While the process is stopped. `running` may be NULL; otherwise this saves its inputs.
void crash_site_take(struct crash_site *site, struct graphs *graphs, pid_t pid,
		     const struct running_message *running, uint64_t pc, uint64_t sp);
// Whether that launch is the one that was taken.
bool crash_site_is_at(const struct crash_site *site, const struct running_message *running);

// Starts to look for the line, in a process of its own. False if there is nothing to look for.
bool crash_site_start_search(struct crash_site *site, const struct graphs *graphs,
			     const char *python);
// False once it has ended, with or without a line.
bool crash_site_continue_search(struct crash_site *site);
