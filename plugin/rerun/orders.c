#include "rerun/orders.h"

#include "capture/mapped.h"
#include "util/json.h"
#include "util/path.h"

#include <string.h>

// The part of a saved buffer's layout that is not only the agent's business.
struct layout {
	struct numbers shape;
};

static RECORD_TYPE(layout, FIELD(layout, shape));

// A launch in a body is saved each time that the body runs.
static const struct saved_launch *find_saved(const struct rerun_target *target)
{
	const struct tensor_record *tensor = target->tensor;
	const struct saved_launch *found = NULL;
	foreach (saved, target->report->saved_launches)
		if (call_key_equal(saved->call, tensor->place.call) &&
		    saved->launch == tensor->launch &&
		    (!found || saved->first_tensor <= tensor->id))
			found = saved;
	return found && *found->path ? found : NULL;
}

// Where each storage lies in the launch's file. One that nothing had written yet is not there.
static struct error *locate_storages(const struct mapped *file, const struct saved_launch *saved,
				     struct arena *arena, struct rerun_orders *orders)
{
	arena_list(arena, orders->storages, saved->storages.count);
	for (size_t i = 0; i < saved->storages.count; i++) {
		auto_free char *name = xasprintf("%zu", i);
		struct tensor bytes;
		TRY(error_prefix(mapped_tensor(file, name, &bytes),
				 "its saved inputs are damaged"));
		orders->storages.items[orders->storages.count++] = (struct storage_in_file){
			.bytes = saved->storages.items[i],
			.at = bytes.dtype ? bytes.data - file->bytes : -1,
		};
	}
	return NULL;
}

static struct numbers unravel(struct numbers shape, int64_t element, struct arena *arena)
{
	struct numbers index = { arena_alloc(arena, shape.count, sizeof(int64_t)), shape.count };
	for (size_t d = shape.count; d-- > 0;) {
		int64_t size = shape.items[d];
		index.items[d] = size > 0 ? element % size : 0;
		element /= size > 0 ? size : 1;
	}
	return index;
}

static struct error *add_store(struct rerun_orders *orders, const struct rerun_target *target,
			       const struct saved_launch *saved, struct arena *arena)
{
	json_t *buffer = json_object_get(saved->buffers, target->tensor->value);
	if (!buffer || json_is_null(buffer) || target->tensor->read_by)
		return NULL;
	struct layout layout;
	TRY(error_prefix(record_read(&layout_type, buffer, READ_STORED, arena, &layout),
			 "its saved inputs are damaged"));
	orders->ways.items[orders->ways.count++] = (struct way){
		.buffer = buffer,
		.at = unravel(layout.shape, target->element, arena),
		.slot = -1,
		.index = -1,
	};
	return NULL;
}

static void add_taps(struct rerun_orders *orders, const struct rerun_target *target, bool read)
{
	int64_t reader = place_or_nowhere(target->tensor->read_by)->op_index;
	int64_t last = -1;
	foreach (tap, orders->taps) {
		if (strcmp(tap->value, target->tensor->value) != 0 || tap->read != read ||
		    tap->slot <= last || (reader >= 0 && reader != tap->reader))
			continue;
		last = tap->slot;
		orders->ways.items[orders->ways.count++] =
			(struct way){ .slot = tap->slot, .index = target->element };
	}
}

// The ways to catch the element, the most telling first: its store, its computation, a read of it.
static struct error *add_ways(struct rerun_orders *orders, const struct rerun_target *target,
			      const struct saved_launch *saved, struct arena *arena)
{
	arena_list(arena, orders->ways, 1 + orders->taps.count);
	TRY(add_store(orders, target, saved, arena));
	add_taps(orders, target, false);
	add_taps(orders, target, true);
	return NULL;
}

struct error *orders_make(const struct rerun_target *target, const struct listing *listing,
			  struct arena *arena, struct rerun_orders *ret)
{
	if (listing->kind != KERNEL_CPP && listing->kind != KERNEL_TRITON)
		return error_format("%s is not a generated kernel", listing->name);
	const struct saved_launch *saved = find_saved(target);
	if (!saved || !listing->launch)
		return error_format(
			"the inputs of its kernel were not saved; see --keep and --max-dump");
	struct rerun_orders orders = {
		.file = path_bytes(arena_printf(arena, "%s/%s", target->capture, saved->path),
				   arena),
		.source = listing->source,
		.argtypes = listing->launch->argtypes,
		.taps = listing->launch->taps,
		.options = listing->origins.options,
		.arguments = saved->arguments,
		.sizes = saved->sizes,
		.triton = saved->triton,
	};
	TRY(add_ways(&orders, target, saved, arena));
	if (!orders.ways.count)
		return error_format("%s does not compute it; it was in memory already",
				    listing->name);

	struct mapped file;
	TRY(mapped_init(&file, target->capture, saved->path));
	struct error *err = locate_storages(&file, saved, arena, &orders);
	mapped_deinit(&file);
	if (!err)
		*ret = orders;
	return err;
}

struct error *orders_start_helper(struct helper *helper, struct interpreter interpreter)
{
	return helper_start(helper, interpreter, "rerun", "OMP_THREAD_LIMIT=1");
}
