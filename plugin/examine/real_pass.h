// Follows the real pass of a call through the debugger's stops, and notes a digest of each buffer.
// The process is stopped throughout each of these calls, and its memory is only read.
#pragma once

#include "debugger/debugger.h"
#include "util/json.h"

struct real_pass {
	json_t *call;	 // the agent's message that names the call; NULL before the first
	bool running;	 // between its first stop and its last
	int64_t launch;	 // the launch in progress, or -1
	int64_t stops;	 // at the marker, before and after launches
	int64_t entries; // at the breakpoints on C++ kernels
	json_t *digests; // for each checkpoint, those of its buffers
};

void real_pass_begin(struct real_pass *pass, json_t *call);
void real_pass_deinit(struct real_pass *pass);
// `stop` is the address of the shim's struct shim_stop.
struct error *real_pass_at_marker(struct real_pass *pass, struct debugger *debugger, pid_t pid,
				  uint64_t stop);

// Whether this was the real pass of the call that a message names.
bool real_pass_is_of(const struct real_pass *pass, const json_t *call);
// Compares a "buffers" message from the examining pass with the digests of the real one. It fails
// if the buffers could not be read either time.
struct error *real_pass_agrees(const struct real_pass *pass, pid_t pid, const json_t *message,
			       bool *ret);
// A new message that names the call and the launch in progress.
json_t *real_pass_launch(const struct real_pass *pass);
