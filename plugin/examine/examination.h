// The examining pass of one call: takes what the agent shows, and says what it should do next.
//
// A tensor that cannot be read is recorded as not checked.
#pragma once

#include "examine/graphs.h"
#include "examine/real_pass.h"
#include "process/options.h"

// All borrowed.
struct examination_setting {
	const struct session_options *options;
	struct graphs *graphs;
	const struct real_pass *real_pass;
	pid_t pid;
};

struct examination;

// Takes the "examine" message.
struct examination *examination_create(const struct examination_setting *setting,
				       struct graph_phase *phase, const struct message *message,
				       struct examine_reply *ret);
void examination_destroy(struct examination *examination);
// True once its findings are recorded.
bool examination_is_over(const struct examination *examination);
// False for a later call that will be in the report only if it shows something new.
bool examination_is_listed(const struct examination *examination);
// The tensors tried so far. Borrowed until the next message.
struct tensor_records examination_tensors(const struct examination *examination);

// Takes any later message of the pass, and fills in its reply, which is blank. That borrows from
// the examination until it is over. False if the message is not one of a pass.
bool examination_take(struct examination *examination, const struct message *message,
		      union reply *reply);
