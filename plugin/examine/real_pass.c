#include "examine/real_pass.h"

#include "process/remote.h"
#include "shim.h"

#include <inttypes.h>

enum {
	MAX_ITEMS = 1 << 20,
};

void real_pass_begin(struct real_pass *pass, const struct message *message)
{
	real_pass_deinit(pass);
	*pass = (struct real_pass){ message->real.site, arena_create(message->arena),
				    .launch = -1 };
}

void real_pass_deinit(struct real_pass *pass)
{
	arena_release(take(pass->arena));
	map_deinit(&pass->boundaries);
	free(take(pass->digests.items));
}

static struct error *digests_of(pid_t pid, struct numbers tensors, struct arena *arena,
				struct numbers *ret)
{
	struct numbers digests;
	arena_list(arena, digests, tensors.count);
	foreach (tensor, tensors) {
		uint64_t digest;
		TRY(remote_digest(pid, (uint64_t)*tensor, &digest));
		digests.items[digests.count++] = (int64_t)digest;
	}
	*ret = digests;
	return NULL;
}

// real_pass_agrees() says so, if they are wanted and missing.
static void note_digests(struct real_pass *pass, pid_t pid, int64_t boundary,
			 struct numbers tensors)
{
	if (!tensors.count || !pass->arena)
		return;
	struct numbers digests;
	auto_error struct error *err = digests_of(pid, tensors, pass->arena, &digests);
	if (err)
		return;
	auto_free char *key = xasprintf("%" PRId64, boundary);
	map_set(&pass->boundaries, key, (int64_t)pass->digests.count);
	*list_add(pass->digests) = digests;
}

struct error *real_pass_at_marker(struct real_pass *pass, struct debugger *debugger, pid_t pid,
				  uint64_t stop)
{
	struct shim_stop reason;
	TRY(remote_read(pid, stop, &reason, sizeof(reason)));
	if (reason.n_items < 0 || reason.n_items > MAX_ITEMS)
		return error_format("the script has overwritten the shim's memory");
	size_t count = (size_t)reason.n_items;
	auto_free int64_t *items = xcalloc(count, sizeof(*items));
	TRY(remote_read(pid, reason.items, items, count * sizeof(*items)));

	switch ((enum shim_event)reason.event) {
	case SHIM_BEGIN:
		pass->running = true;
		for (size_t i = 0; i < count; i++)
			debugger_break_at(debugger, (uint64_t)items[i]);
		break;
	case SHIM_ENTER:
		pass->stops++;
		pass->launch = reason.index;
		break;
	case SHIM_LEAVE:
		pass->stops++;
		pass->launch = -1;
		note_digests(pass, pid, reason.index, (struct numbers){ items, count });
		break;
	case SHIM_END:
		pass->running = false;
		pass->launch = -1;
		debugger_clear(debugger);
		break;
	}
	return NULL;
}

bool real_pass_is_of(const struct real_pass *pass, struct call_key call)
{
	return pass->arena && call_key_equal(pass->site.call, call);
}

struct error *real_pass_agrees(const struct real_pass *pass, pid_t pid,
			       const struct buffers_message *message, bool *ret)
{
	auto_free char *key = xasprintf("%" PRId64, message->boundary);
	const struct numbers *real = list_at(pass->digests, map_get(&pass->boundaries, key));
	if (!real)
		return error_format("they could not be read in the script's own run");
	auto_arena struct arena *arena = arena_create(NULL);
	struct numbers again;
	TRY(digests_of(pid, message->tensors, arena, &again));
	*ret = numbers_equal(*real, again);
	return NULL;
}
