// The tensor files of a capture, within --keep and --max-dump.
#include "capture/state.h"

static const struct {
	const char *folder;
	const char *record;
	const char *update;
} shelves[N_SHELVES] = {
	[SHELF_TENSORS] = { "tensors", "tensor", "tensor_update" },
	[SHELF_LAUNCHES] = { "launches", "launch", "launch_update" },
	[SHELF_INPUTS] = { "inputs", "input", "input_update" },
	[SHELF_STORAGES] = { "storages", "storage", "storage_update" },
};

static void capture_note_full(struct capture *capture)
{
	if (!capture->full)
		capture_record(capture, "run", json_pack("{s:b}", "dump_limit_reached", true));
	capture->full = true;
}

// Returns the bytes that this frees.
static uint64_t remove_file(struct capture *capture, struct tensor_file *file)
{
	uint64_t bytes = file->bytes;
	if (file->path)
		unlinkat(capture->folder, file->path, 0);
	capture->bytes[file->importance] -= bytes;
	free(file->path);
	*file = (struct tensor_file){ 0 };
	return bytes;
}

static uint64_t capture_give_up(struct capture *capture, enum shelf shelf, size_t id)
{
	capture_record(capture, shelves[shelf].update,
		       json_pack("{s:I, s:n}", "id", (json_int_t)id, "path"));
	return remove_file(capture, &capture->files[shelf][id]);
}

// Gives up the latest files of less importance, if that frees enough.
static bool capture_make_room(struct capture *capture, uint64_t needed, enum importance importance)
{
	uint64_t room = capture->options.max_bytes;
	uint64_t lesser = 0;
	for (int level = 0; level < IMPORTANCE_NEVER; level++) {
		room -= capture->bytes[level];
		lesser += level < (int)importance ? capture->bytes[level] : 0;
	}
	// A draft may come to nothing, so it displaces nothing.
	if (needed <= room || capture->draft)
		return needed <= room;
	capture_note_full(capture);
	if (needed - room > lesser)
		return false;
	for (int level = 0; room < needed; level++)
		for (int shelf = N_SHELVES; shelf-- > 0;)
			for (size_t id = capture->n_files[shelf]; room < needed && id-- > 0;) {
				const struct tensor_file *file = &capture->files[shelf][id];
				if (file->bytes && (int)file->importance == level)
					room += capture_give_up(capture, (enum shelf)shelf, id);
			}
	return true;
}

bool capture_wants(const struct capture *capture, enum importance importance)
{
	return importance >= capture->options.keep && !capture->failed &&
	       (!capture->draft || importance > IMPORTANCE_AGREES);
}

static int64_t capture_shelve(struct capture *capture, enum shelf shelf, json_t *entry,
			      const struct named_tensor *tensors, size_t count,
			      enum importance importance)
{
	size_t id = capture->n_files[shelf];
	uint64_t bytes = safetensors_size(tensors, count);
	auto_free char *path = xasprintf("%s/%04zu.safetensors", shelves[shelf].folder, id);
	bool kept =
		capture_wants(capture, importance) && capture_make_room(capture, bytes, importance);
	if (kept) {
		FILE *file = capture_open_file(capture, &path);
		kept = capture_close_file(capture, path, file,
					  file && safetensors_write(file, tensors, count));
	}
	*append(capture->files[shelf], capture->n_files[shelf]) =
		(struct tensor_file){ kept ? xstrdup(path) : NULL, kept ? bytes : 0, importance };
	capture->bytes[importance] += kept ? bytes : 0;
	json_object_set_new(entry, "id", json_integer((json_int_t)id));
	json_object_set_new(entry, "path", json_text(kept ? path : NULL));
	capture_record(capture, shelves[shelf].record, json_incref(entry));
	return (int64_t)id;
}

int64_t capture_add_tensor(struct capture *capture, json_t *entry,
			   const struct named_tensor *tensors, size_t count,
			   enum importance importance)
{
	return capture_shelve(capture, SHELF_TENSORS, entry, tensors, count, importance);
}

// What a tensor was made from yields to the tensor itself.
static enum importance just_below(const struct capture *capture, enum importance importance)
{
	return importance > capture->options.keep ? importance - 1 : importance;
}

void capture_add_launch(struct capture *capture, json_t *entry, const struct named_tensor *tensors,
			size_t count, enum importance importance)
{
	capture_shelve(capture, SHELF_LAUNCHES, entry, tensors, count,
		       just_below(capture, importance));
}

void capture_add_input(struct capture *capture, json_t *entry, const struct tensor *tensor,
		       enum importance importance)
{
	capture_shelve(capture, SHELF_INPUTS, entry, &(struct named_tensor){ "value", tensor }, 1,
		       just_below(capture, importance));
}

bool capture_reserve_storages(struct capture *capture, uint64_t bytes)
{
	if (!capture_wants(capture, IMPORTANCE_FINDING) ||
	    bytes > capture->options.max_bytes / 2 - capture->reserved)
		return false;
	capture->reserved += bytes;
	return true;
}

void capture_add_storage(struct capture *capture, json_t *entry, const struct tensor *bytes)
{
	capture_shelve(capture, SHELF_STORAGES, entry, &(struct named_tensor){ "bytes", bytes }, 1,
		       IMPORTANCE_FINDING);
}

void capture_promote(struct capture *capture, int64_t id)
{
	struct tensor_file *file = &capture->files[SHELF_TENSORS][id];
	capture->bytes[file->importance] -= file->bytes;
	file->importance = IMPORTANCE_FINDING;
	capture->bytes[file->importance] += file->bytes;
}

void shelves_drop_draft(struct capture *capture)
{
	for (int shelf = 0; shelf < N_SHELVES; shelf++) {
		while (capture->n_files[shelf] > capture->n_files_before_draft[shelf])
			remove_file(capture, &capture->files[shelf][--capture->n_files[shelf]]);
	}
}

void shelves_deinit(struct capture *capture)
{
	for (int shelf = 0; shelf < N_SHELVES; shelf++) {
		for (size_t id = 0; id < capture->n_files[shelf]; id++)
			free(capture->files[shelf][id].path);
		free(capture->files[shelf]);
	}
}
