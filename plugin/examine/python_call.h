// Follows one call's comparison with the user's own Python: measures each run, and orders the next.
#pragma once

#include "examine/graphs.h"

#include <sys/types.h>

struct python_call;

// The three that take a message keep its arena. A reply borrows from the call.
struct python_call *python_call_create(struct graphs *graphs, const struct message *message,
				       struct account_reply *ret);
void python_call_destroy(struct python_call *call);
void python_call_take_step(struct python_call *call, const struct message *message);
struct account_reply python_call_take_account(struct python_call *call,
					      const struct message *message);
