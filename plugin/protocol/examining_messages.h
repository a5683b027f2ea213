// The messages of an examining pass. See common.h.
#pragma once

#include "protocol/common.h"
#include "tensor/pieces.h"
#include "verdict/rounding.h"

struct examine_reply {
	bool all_twins;
	bool all_values;
};

struct examine_message {
	struct call_site site;
	bool later;
	int64_t bytes;
};

struct kernel_reply {
	bool save;
};

struct kernel_message {
	int64_t launch;
};

struct stray_message {
	int64_t launch;
	int64_t argument;
	bool write;
	int64_t bytes;
	int64_t offset;
	bool masked;
	bool used;
};

struct buffers_message {
	int64_t boundary;
	int64_t launch;
	struct numbers tensors;
};

struct screen_reply {
	bool cleared;
};

struct screen_message {
	struct tensor_pairs pairs;
	bool spares;
};

struct tuned_reply {
	bool try_each;
};

struct twin_reply {
	bool faithful;
	bool again;
};

struct twin_message {
	int64_t launch;
	struct tensor_pairs pairs;
	int64_t taps_outside;
	bool last;
};

struct tensor_reply {
	const struct replay *replay;
	const struct slab *slab;
	int64_t id;
	bool adopt;
	bool keep;
	bool agreed;
	bool pin;
	bool inputs;
	bool inner;
};

struct value_origin {
	const char *value;
	int64_t launch;
	bool stored;
	bool in_memory;
	bool trusted;
	int64_t variable;
	int64_t reader;
};

struct result_facts {
	bool view;
	bool selects;
	int64_t writer;
	int64_t overwriter;
	const struct text_sides *dtype;
	const struct sizes_sides *strides;
	bool rewritten;
	bool itself;
};

struct output_facts {
	enum output_role role;
	int64_t position;
	bool listed;
	bool view;
};

struct step_facts {
	int64_t terms;
};

struct region {
	struct numbers ops;
	struct numbers hidden;
	struct numbers inputs;
	struct texts given;
	struct alternatives alternatives;
	bool from_buffers;
	bool half;
	enum cause cause;
	bool doubtful;
	int64_t random_op;
	bool steps_wait;
	bool fills;
};

struct candidate {
	int64_t group;
	struct texts configurations;
	bool chosen;
};

struct tensor_message {
	enum tensor_kind kind;
	int64_t op;
	int64_t order;
	const struct value_origin *origin;
	const struct result_facts *result;
	const struct output_facts *output;
	const struct step_facts *step;
	const struct region *region;
	uint64_t compiled;
	uint64_t seen;
	uint64_t eager;
	uint64_t float64;
	uint64_t written;
	const struct candidate *candidate;
	const struct slab *slab;
};

struct replayed_message {
	uint64_t tensor;
	uint64_t compiled;
	uint64_t seen;
	const char *why;
	bool broken;
};

struct input_message {
	const char *name;
	uint64_t tensor;
};

struct launch_storage {
	int64_t bytes;
	uint64_t data;
};

struct launch_message {
	int64_t launch;
	struct json_t *arguments;
	LIST(struct launch_storage) storages;
	struct json_t *buffers;
	struct numbers sizes;
	struct json_t *triton;
};

struct form_facts {
	enum output_role role;
	int64_t position;
	int64_t op;
	int64_t id;
	const struct text_sides *dtype;
	const struct sizes_sides *shape;
	const struct sizes_sides *strides;
	bool dense;
	const struct integer_sides *memory;
	const struct integer_sides *object;
	const struct tensor_pair *unchanged;
	const struct text_sides *number;
	struct numbers ops;
	bool from_data;
};

struct forms_message {
	LIST(const struct form_facts *) forms;
};

struct experiment_request {
	enum experiment_kind what;
	struct numbers ids;
	struct numbers outputs;
};

struct examined_reply {
	const struct experiment_request *experiment;
	bool recipe;
};

struct examined_message {
	int64_t outputs;
	struct numbers ops;
	struct numbers unreached;
	int64_t values;
	int64_t values_seen;
};

struct carried_output {
	uint64_t carried;
	uint64_t eager;
	uint64_t compiled;
};

struct carried_message {
	LIST(struct carried_output) outputs;
	bool more;
};

extern const struct type examine_reply_type, examine_message_type, kernel_reply_type,
	kernel_message_type, stray_message_type, buffers_message_type, screen_reply_type,
	screen_message_type, tuned_reply_type, twin_reply_type, twin_message_type,
	tensor_reply_type, tensor_message_type, replayed_message_type, input_message_type,
	launch_message_type, forms_message_type, examined_reply_type, examined_message_type,
	carried_message_type;
