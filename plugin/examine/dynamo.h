// --check-dynamo: gathers fingerprints of tensors in both runs of the script, then aligns the runs.
#pragma once

#include "examine/graphs.h"

#include <sys/types.h>

struct dynamo_check *dynamo_check_create(void);
void dynamo_check_destroy(struct dynamo_check *check);
// Takes a "trace" message, and returns a request or NULL.
json_t *dynamo_check_take(struct dynamo_check *check, struct graphs *graphs, bool second_run,
			  pid_t pid, json_t *message);
// Records a finding for a graph that was captured wrongly, and what could not be aligned.
void dynamo_check_judge(const struct dynamo_check *check, struct graphs *graphs);
