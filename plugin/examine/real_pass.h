// Follows the real pass of a call through the debugger's stops, and notes a digest of each buffer.
// The process is stopped throughout each of these calls, and its memory is only read.
#pragma once

#include "debugger/debugger.h"
#include "protocol/message.h"

// A zeroed one has not begun.
struct real_pass {
	struct call_site site;
	struct arena *arena;	      // for that, and the digests
	bool running;		      // between its first stop and its last
	int64_t launch;		      // the launch in progress, or -1
	int64_t stops;		      // at the marker, before and after launches
	int64_t entries;	      // at the breakpoints on C++ kernels
	struct map boundaries;	      // for each, its position in `digests`
	LIST(struct numbers) digests; // of the buffers that are whole there
};

// Takes a "real" message.
void real_pass_begin(struct real_pass *pass, const struct message *message);
void real_pass_deinit(struct real_pass *pass);
// `stop` is the address of the shim's struct shim_stop.
struct error *real_pass_at_marker(struct real_pass *pass, struct debugger *debugger, pid_t pid,
				  uint64_t stop);

bool real_pass_is_of(const struct real_pass *pass, struct call_key call);
// Compares buffers of the examining pass with the digests of the real one. It fails if they could
// not be read either time.
struct error *real_pass_agrees(const struct real_pass *pass, pid_t pid,
			       const struct buffers_message *message, bool *ret);
