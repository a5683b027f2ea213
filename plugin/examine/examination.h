// The examining pass of one call: takes what the agent shows, and says what it should do next.
//
// Each handler takes the agent's message of the same name and returns a request, or NULL to let the
// agent continue. A tensor that cannot be read is recorded as not checked.
#pragma once

#include "examine/graphs.h"
#include "process/options.h"
#include "examine/real_pass.h"

// All borrowed from the session.
struct examination_setting {
	const struct session_options *options;
	struct graphs *graphs;
	const struct real_pass *real_pass;
	pid_t pid;
};

struct examination;

struct examination *examination_create(const struct examination_setting *setting,
				       struct phase *phase, json_t *message);
void examination_destroy(struct examination *examination);
// True once its findings are recorded.
bool examination_is_over(const struct examination *examination);
// False for a later call that will be in the report only if it shows something new.
bool examination_is_listed(const struct examination *examination);
// The report's entries for the tensors tried so far. Borrowed.
const json_t *examination_entries(const struct examination *examination);

json_t *examination_on_kernel(struct examination *examination, json_t *message);
json_t *examination_on_launch(struct examination *examination, json_t *message);
json_t *examination_on_input(struct examination *examination, json_t *message);
json_t *examination_on_buffers(struct examination *examination, json_t *message);
json_t *examination_on_stray(struct examination *examination, json_t *message);
json_t *examination_on_screen(struct examination *examination, json_t *message);
json_t *examination_on_twin(struct examination *examination, json_t *message);
json_t *examination_on_tensor(struct examination *examination, json_t *message);
json_t *examination_on_replayed(struct examination *examination, json_t *message);
json_t *examination_on_forms(struct examination *examination, json_t *message);
json_t *examination_on_examined(struct examination *examination, json_t *message);
json_t *examination_on_carried(struct examination *examination, json_t *message);
