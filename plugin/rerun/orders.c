#include "rerun/orders.h"

#include "capture/mapped.h"
#include "util/path.h"

#include <string.h>

static const json_t *find_saved(const struct rerun_target *target)
{
	static const char *const keys[] = { "graph", "call", "phase", "launch" };
	size_t i;
	json_t *saved;
	json_array_foreach (field(target->report, "saved_launches"), i, saved) {
		bool same = field(saved, "path") != NULL;
		for (size_t k = 0; k < ARRAY_SIZE(keys); k++)
			same &= json_equal(field(saved, keys[k]), field(target->tensor, keys[k])) !=
				0;
		if (same)
			return saved;
	}
	return NULL;
}

// Where each storage lies in the launch's file. One that nothing had written yet is not there.
static struct error *locate_storages(const struct mapped *file, const json_t *saved, json_t *list)
{
	size_t i;
	json_t *size;
	json_array_foreach (field(saved, "storages"), i, size) {
		auto_free char *name = xasprintf("%zu", i);
		struct tensor bytes;
		TRY(error_prefix(mapped_tensor(file, name, &bytes),
				 "its saved inputs are damaged"));
		json_array_append_new(
			list,
			json_pack("{s:O, s:o?}", "bytes", size, "at",
				  bytes.dtype ? json_integer(bytes.data - file->bytes) : NULL));
	}
	return NULL;
}

static json_t *unravel(const json_t *shape, int64_t element)
{
	json_t *index = json_array();
	for (size_t d = json_array_size(shape); d-- > 0;) {
		int64_t size = json_integer_value(json_array_get(shape, d));
		json_array_insert_new(index, 0, json_integer(size > 0 ? element % size : 0));
		element /= size > 0 ? size : 1;
	}
	return index;
}

static void add_taps(json_t *ways, const struct rerun_target *target, const struct listing *listing,
		     bool read)
{
	const json_t *reader = field(field(target->tensor, "read_by"), "op_index");
	json_int_t last = -1;
	size_t i;
	json_t *tap;
	json_array_foreach (field(listing->launch, "taps"), i, tap) {
		json_int_t slot = field_integer(tap, "slot", -1);
		if (!json_equal(field(tap, "value"), field(target->tensor, "value")) ||
		    field_flag(tap, "read") != read || slot <= last ||
		    (reader && !json_equal(reader, field(tap, "reader"))))
			continue;
		last = slot;
		json_array_append_new(ways, json_pack("{s:I, s:I}", "slot", slot, "index",
						      (json_int_t)target->element));
	}
}

// The ways to catch the element, the most telling first: its store, its computation, a read of it.
static json_t *ways_to(const struct rerun_target *target, const struct listing *listing,
		       const json_t *saved)
{
	json_t *ways = json_array();
	json_t *buffer = field(field(saved, "buffers"), field_string(target->tensor, "value"));
	if (buffer && !field(target->tensor, "read_by"))
		json_array_append_new(ways,
				      json_pack("{s:O, s:o}", "buffer", buffer, "at",
						unravel(field(buffer, "shape"), target->element)));
	add_taps(ways, target, listing, false);
	add_taps(ways, target, listing, true);
	return ways;
}

struct error *orders_make(const struct rerun_target *target, const struct listing *listing,
			  json_t **ret)
{
	if (strcmp(listing->kind, "cpp") != 0 && strcmp(listing->kind, "triton") != 0)
		return error_format("%s is not a generated kernel", listing->name);
	const json_t *saved = find_saved(target);
	if (!saved || !listing->launch)
		return error_format(
			"the inputs of its kernel were not saved; see --keep and --max-dump");
	auto_json json_t *ways = ways_to(target, listing, saved);
	if (!json_array_size(ways))
		return error_format("%s does not compute it; it was in memory already",
				    listing->name);

	struct mapped file;
	TRY(mapped_init(&file, target->capture, field_string(saved, "path")));
	auto_json json_t *storages = json_array();
	struct error *err = locate_storages(&file, saved, storages);
	mapped_deinit(&file);
	if (err)
		return err;
	auto_free char *path = xasprintf("%s/%s", target->capture, field_string(saved, "path"));
	json_t *orders = json_pack("{s:o, s:o, s:O, s:O}", "file", path_to_json(path), "source",
				   json_text(listing->source), "storages", storages, "ways", ways);
	fields_copy(orders, saved, (const char *const[]){ "arguments", "sizes", "triton", NULL });
	fields_copy(orders, listing->launch, (const char *const[]){ "argtypes", "taps", NULL });
	fields_copy(orders, listing->origins, (const char *const[]){ "options", NULL });
	*ret = orders;
	return NULL;
}
