// What a front end asks of one run. Every string is borrowed for the life of the session.
#pragma once

#include "capture/capture.h"
#include "protocol/script_messages.h"

// Which kernels get a twin.
enum twins {
	TAPS_AUTO, // all, in a graph with few launches; otherwise as for the next
	TAPS_NEEDED,
	TAPS_ALL,
};

struct session_options {
	const char *python;   // NULL for the default of script_find_python()
	const char *debugger; // NULL for gdb if there is one, else cuda-gdb
	const char *target;   // the script's path, or a module's name
	bool is_module;
	char *const *arguments; // the script's own, ending in NULL
	struct capture_options capture;
	double rtol; // negative for each dtype's default
	double atol;
	int64_t seed;
	double timeout; // in seconds; 0 for none
	enum twins taps;
	struct call_ranges calls; // to examine; none to let the session choose
	int64_t rank;
	int64_t n_ranks; // 0 unless a launcher such as torchrun started several
	bool virtual_gpu;
	bool check_dynamo;
	bool all_inputs;   // save the inputs of every op, and not only of those that diverge
	bool own_terminal; // the script gets a pseudo-terminal in place of our standard streams
};

static inline struct tolerance options_tolerance(const struct session_options *options)
{
	return (struct tolerance){ options->rtol, options->atol };
}
