// The tensor files of a capture, within --keep and --max-dump.
#include "capture/state.h"

static const char *const folders[N_FILE_KINDS] = {
	[FILES_OF_TENSORS] = "tensors",
	[FILES_OF_LAUNCHES] = "launches",
	[FILES_OF_INPUTS] = "inputs",
	[FILES_OF_STORAGES] = "storages",
};

// What a record says of its file.
struct kept_file {
	int64_t id;
	const char *path;
};

static RECORD_TYPE(kept_file, FIELD(kept_file, id), PATH(kept_file, path));

static void capture_note_full(struct capture *capture)
{
	struct run run = capture_run(capture);
	if (run.dump_limit_reached)
		return;
	run.dump_limit_reached = true;
	capture_set_run(capture, &run);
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

static uint64_t capture_give_up(struct capture *capture, enum file_kind kind, size_t id)
{
	// A storage is of the highest importance, so it is never given up.
	static const enum record_kind updates[N_FILE_KINDS] = {
		[FILES_OF_TENSORS] = RECORD_TENSOR_UPDATE,
		[FILES_OF_LAUNCHES] = RECORD_LAUNCH_UPDATE,
		[FILES_OF_INPUTS] = RECORD_INPUT_UPDATE,
	};
	capture_record(capture, updates[kind], &kept_file_type,
		       &(struct kept_file){ (int64_t)id, "" });
	return remove_file(capture, &capture->files[kind][id]);
}

// Gives up the latest files of that importance until `needed` bytes are free, and returns how many
// are. `capture` may be that of a process that has ended, or that is in the middle of a draft.
static uint64_t give_up_latest(struct capture *capture, int level, uint64_t needed)
{
	bool closed = capture->folder < 0;
	if (!capture->bytes[level] || (closed && !capture_reopen(capture)))
		return 0;
	const size_t *counts = capture->draft ? capture->n_files_before_draft : capture->n_files;
	uint64_t freed = 0;
	capture_note_full(capture);
	for (int kind = N_FILE_KINDS; kind-- > 0;)
		for (size_t id = counts[kind]; freed < needed && id-- > 0;) {
			const struct tensor_file *file = &capture->files[kind][id];
			if (file->bytes && (int)file->importance == level)
				freed += capture_give_up(capture, (enum file_kind)kind, id);
		}
	if (closed) {
		report_release(capture_save_report(capture));
		capture_close(capture);
	}
	return freed;
}

// Gives up files of less importance, those of any process, if that frees enough.
static bool capture_make_room(struct capture *capture, uint64_t needed, enum importance importance)
{
	uint64_t room = capture->options.max_bytes;
	uint64_t lesser = 0;
	for (const struct capture *each = capture->first; each; each = each->next)
		for (int level = 0; level < IMPORTANCE_NEVER; level++) {
			room -= each->bytes[level];
			lesser += level < (int)importance ? each->bytes[level] : 0;
		}
	// A draft may come to nothing, so it displaces nothing.
	if (needed <= room || capture->draft)
		return needed <= room;
	capture_note_full(capture);
	if (needed - room > lesser)
		return false;
	for (int level = 0; level < (int)importance; level++)
		for (struct capture *each = capture->first; each && room < needed;
		     each = each->next)
			room += give_up_latest(each, level, needed - room);
	return needed <= room;
}

bool capture_wants(const struct capture *capture, enum importance importance)
{
	return importance >= capture->options.keep && !capture->failed &&
	       (!capture->draft || importance > IMPORTANCE_AGREES);
}

// The path is borrowed until the file is given up.
static struct kept_file write_file(struct capture *capture, enum file_kind kind,
				   const struct named_tensor *tensors, size_t count,
				   enum importance importance)
{
	size_t id = capture->n_files[kind];
	uint64_t bytes = safetensors_size(tensors, count);
	auto_free char *path = xasprintf("%s/%04zu.safetensors", folders[kind], id);
	bool kept =
		capture_wants(capture, importance) && capture_make_room(capture, bytes, importance);
	if (kept) {
		FILE *file = capture_open_file(capture, &path);
		kept = capture_close_file(capture, path, file,
					  file && safetensors_write(file, tensors, count));
	}
	*append(capture->files[kind], capture->n_files[kind]) =
		(struct tensor_file){ kept ? xstrdup(path) : NULL, kept ? bytes : 0, importance };
	capture->bytes[importance] += kept ? bytes : 0;
	return (struct kept_file){ (int64_t)id, kept ? capture->files[kind][id].path : "" };
}

int64_t capture_next_tensor(const struct capture *capture)
{
	return (int64_t)capture->n_files[FILES_OF_TENSORS];
}

void capture_add_tensor(struct capture *capture, struct tensor_record *record,
			const struct named_tensor *tensors, size_t count,
			enum importance importance)
{
	struct kept_file file = write_file(capture, FILES_OF_TENSORS, tensors, count, importance);
	record->id = file.id;
	struct tensor_record listed = *record;
	listed.path = file.path;
	capture_record(capture, RECORD_TENSOR, &tensor_record_type, &listed);
}

// What a tensor was made from yields to the tensor itself.
static enum importance just_below(const struct capture *capture, enum importance importance)
{
	return importance > capture->options.keep ? importance - 1 : importance;
}

bool capture_add_launch(struct capture *capture, struct saved_launch record,
			const struct named_tensor *tensors, size_t count,
			enum importance importance)
{
	struct kept_file file = write_file(capture, FILES_OF_LAUNCHES, tensors, count,
					   just_below(capture, importance));
	record.id = file.id;
	record.path = file.path;
	capture_record(capture, RECORD_LAUNCH, &saved_launch_type, &record);
	return *file.path;
}

void capture_add_input(struct capture *capture, struct saved_input record,
		       const struct tensor *tensor, enum importance importance)
{
	struct kept_file file =
		write_file(capture, FILES_OF_INPUTS, &(struct named_tensor){ "value", tensor }, 1,
			   just_below(capture, importance));
	record.id = file.id;
	record.path = file.path;
	capture_record(capture, RECORD_INPUT, &saved_input_type, &record);
}

bool capture_reserve_storages(struct capture *capture, uint64_t bytes)
{
	if (!capture_wants(capture, IMPORTANCE_FINDING) ||
	    bytes > capture->options.max_bytes / 2 - capture->first->reserved)
		return false;
	capture->first->reserved += bytes;
	return true;
}

void capture_add_storage(struct capture *capture, struct saved_storage record,
			 const struct tensor *bytes)
{
	struct kept_file file =
		write_file(capture, FILES_OF_STORAGES, &(struct named_tensor){ "bytes", bytes }, 1,
			   IMPORTANCE_FINDING);
	record.id = file.id;
	record.path = file.path;
	capture_record(capture, RECORD_STORAGE, &saved_storage_type, &record);
}

void capture_promote(struct capture *capture, int64_t id)
{
	struct tensor_file *file = &capture->files[FILES_OF_TENSORS][id];
	capture->bytes[file->importance] -= file->bytes;
	file->importance = IMPORTANCE_FINDING;
	capture->bytes[file->importance] += file->bytes;
}

void tensor_files_drop_draft(struct capture *capture)
{
	for (int kind = 0; kind < N_FILE_KINDS; kind++) {
		while (capture->n_files[kind] > capture->n_files_before_draft[kind])
			remove_file(capture, &capture->files[kind][--capture->n_files[kind]]);
	}
}

void tensor_files_deinit(struct capture *capture)
{
	for (int kind = 0; kind < N_FILE_KINDS; kind++) {
		for (size_t id = 0; id < capture->n_files[kind]; id++)
			free(capture->files[kind][id].path);
		free(capture->files[kind]);
	}
}
