// The processes that the script starts, as far as they are not connected to diverge. Whatever those
// may compile is an open entry in the ledger.
//
// An agent that has no socket appends an entry to a file of ours. For processes that the agent
// cannot enter, their memory maps are read a few times a second: PyTorch takes longer to import.
#pragma once

#include "protocol/message.h"

#include <sys/types.h>

// Takes an entry that stays open.
typedef void descendants_listener(void *context, const struct unchecked_message *entry);

struct descendants {
	descendants_listener *leave_open;
	void *context;
	int fd;	       // the file
	char *address; // of the file, as agent/ledger.py takes it
	pid_t *alive;  // at the latest look
	size_t n_alive;
	int64_t next_look_ms;
};

// Deinit it even on failure.
struct error *descendants_init(struct descendants *descendants, descendants_listener *leave_open,
			       void *context);
void descendants_deinit(struct descendants *descendants);

// Looks at everything under the script's keepers; unless `now`, only if that is due.
void descendants_look(struct descendants *descendants, pid_t keeper, bool now);
// Once the script has gone: whether any that it left behind ran Python at the latest look.
bool descendants_linger(const struct descendants *descendants);
// Records the entries in the file, and one for each process that still runs and has PyTorch.
void descendants_finish(struct descendants *descendants, bool left_running);
