// --check-dynamo: gathers fingerprints of tensors in both runs of the script, then aligns the runs.
#pragma once

#include "examine/graphs.h"

#include <sys/types.h>

struct dynamo_check *dynamo_check_create(void);
void dynamo_check_destroy(struct dynamo_check *check);
// Returns whether the call is skipped, for want of room.
bool dynamo_check_begin_call(struct dynamo_check *check, bool second_run,
			     const struct trace_call_message *message);
void dynamo_check_take(struct dynamo_check *check, struct graphs *graphs, bool second_run,
		       pid_t pid, const struct trace_message *message);
// Records a finding for a graph that was captured wrongly, and what could not be aligned.
void dynamo_check_judge(const struct dynamo_check *check, struct graphs *graphs);
