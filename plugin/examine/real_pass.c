#include "examine/real_pass.h"

#include "process/remote.h"
#include "shim.h"

#include <inttypes.h>

enum {
	MAX_ITEMS = 1 << 20,
};

void real_pass_begin(struct real_pass *pass, json_t *call)
{
	real_pass_deinit(pass);
	*pass = (struct real_pass){
		.call = json_incref(call),
		.launch = -1,
		.digests = json_object(),
	};
}

void real_pass_deinit(struct real_pass *pass)
{
	json_decref(take(pass->call));
	json_decref(take(pass->digests));
}

static struct error *digests_of(pid_t pid, const uint64_t *tensors, size_t count, json_t **ret)
{
	auto_json json_t *digests = json_array();
	for (size_t i = 0; i < count; i++) {
		uint64_t digest;
		TRY(remote_digest(pid, tensors[i], &digest));
		json_array_append_new(digests, json_integer((json_int_t)digest));
	}
	*ret = take(digests);
	return NULL;
}

struct error *real_pass_at_marker(struct real_pass *pass, struct debugger *debugger, pid_t pid,
				  uint64_t stop)
{
	struct shim_stop reason;
	TRY(remote_read(pid, stop, &reason, sizeof(reason)));
	if (reason.n_items < 0 || reason.n_items > MAX_ITEMS)
		return error_format("the script has overwritten the shim's memory");
	size_t count = (size_t)reason.n_items;
	auto_free uint64_t *items = xcalloc(count, sizeof(*items));
	TRY(remote_read(pid, reason.items, items, count * sizeof(*items)));

	switch ((enum shim_event)reason.event) {
	case SHIM_BEGIN:
		pass->running = true;
		for (size_t i = 0; i < count; i++)
			debugger_break_at(debugger, items[i]);
		break;
	case SHIM_ENTER:
		pass->stops++;
		pass->launch = reason.index;
		break;
	case SHIM_LEAVE: {
		pass->stops++;
		pass->launch = -1;
		auto_free char *key = xasprintf("%" PRId64, reason.index);
		json_t *digests = NULL;
		// real_pass_agrees() says so, if they are wanted and missing.
		error_destroy(count ? digests_of(pid, items, count, &digests) : NULL);
		json_object_set_new(pass->digests, key, digests);
		break;
	}
	case SHIM_END:
		pass->running = false;
		pass->launch = -1;
		debugger_clear(debugger);
		break;
	}
	return NULL;
}

bool real_pass_is_of(const struct real_pass *pass, const json_t *call)
{
	return json_equal(pass->call ? field(pass->call, "graph") : NULL, field(call, "graph")) &&
	       json_equal(field(pass->call, "call"), field(call, "call")) &&
	       field_flag(pass->call, "backward") == field_flag(call, "backward");
}

struct error *real_pass_agrees(const struct real_pass *pass, pid_t pid, const json_t *message,
			       bool *ret)
{
	auto_free char *key = xasprintf("%" PRId64, field_integer(message, "checkpoint", 0));
	const json_t *real = field(pass->digests, key);
	const json_t *tensors = field(message, "tensors");
	size_t count = json_array_size(tensors);
	auto_free uint64_t *addresses = xcalloc(count, sizeof(*addresses));
	for (size_t i = 0; i < count; i++)
		addresses[i] = remote_address(tensors, i);
	if (!real)
		return error_format("they could not be read in the script's own run");
	auto_json json_t *replayed = NULL;
	TRY(digests_of(pid, addresses, count, &replayed));
	*ret = json_equal(real, replayed);
	return NULL;
}

json_t *real_pass_launch(const struct real_pass *pass)
{
	json_t *launch = json_copy(pass->call);
	json_object_set_new(launch, "launch", json_integer(pass->launch));
	return launch;
}
