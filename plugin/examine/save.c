#include "examine/save.h"

#include "process/remote.h"

// A launch's storages, as they are read.
struct storages {
	LIST(struct tensor) contents;
	struct numbers sizes;
	struct error *error;
};

static struct tensor *add_storage(struct storages *storages, int64_t bytes)
{
	*list_add(storages->sizes) = bytes;
	return list_add(storages->contents);
}

// Consumes `storages`.
static bool add_launch(struct capture *capture, struct saved_launch record,
		       struct storages *storages, enum importance importance)
{
	auto_arena struct arena *arena = arena_create(NULL);
	size_t count = storages->contents.count;
	struct named_tensor *tensors = arena_alloc(arena, count, sizeof(*tensors));
	for (size_t i = 0; i < count; i++)
		tensors[i] = (struct named_tensor){ arena_printf(arena, "%zu", i),
						    &storages->contents.items[i] };
	record.storages = storages->sizes;
	bool saved =
		!storages->error && capture_add_launch(capture, record, tensors, count, importance);
	foreach (tensor, storages->contents)
		tensor_deinit(tensor);
	free(storages->contents.items);
	free(storages->sizes.items);
	error_destroy(storages->error);
	return saved;
}

void save_launch(struct capture *capture, pid_t pid, struct call_key call,
		 const struct launch_message *message, int64_t first_tensor,
		 enum importance importance)
{
	struct storages storages = { 0 };
	foreach (storage, message->storages)
		if (!storages.error)
			storages.error = remote_view_shared(pid, storage->data,
							    add_storage(&storages, storage->bytes));
	struct saved_launch record = {
		.call = call,
		.launch = message->launch,
		.first_tensor = first_tensor,
		.arguments = message->arguments,
		.buffers = message->buffers,
		.sizes = message->sizes,
		.triton = message->triton,
	};
	add_launch(capture, record, &storages, importance);
}

static struct error *read_bytes(pid_t pid, const struct running_storage *storage,
				struct tensor *ret)
{
	char *bytes = storage->bytes < 0 ? NULL : malloc((size_t)storage->bytes + 1);
	if (!bytes)
		return error_format("no memory for it");
	*ret = (struct tensor){ .dtype = dtype_by_name("uint8"),
				.n_dims = 1,
				.sizes = { storage->bytes },
				.strides = { 1 },
				.data = bytes,
				.owned = bytes };
	return remote_read(pid, (uint64_t)storage->address, bytes, (size_t)storage->bytes);
}

bool save_running(struct capture *capture, pid_t pid, const struct running_message *message)
{
	struct storages storages = { 0 };
	foreach (storage, message->storages)
		if (!storages.error)
			storages.error =
				read_bytes(pid, storage, add_storage(&storages, storage->bytes));
	struct saved_launch record = { message->call, message->launch, .first_tensor = -1,
				       .arguments = message->arguments };
	return add_launch(capture, record, &storages, IMPORTANCE_FINDING);
}

void save_input(struct capture *capture, pid_t pid, struct call_key call,
		const struct input_message *message, enum importance importance)
{
	auto_tensor struct tensor tensor = { 0 };
	auto_error struct error *err = remote_view_shared(pid, message->tensor, &tensor);
	if (err || !tensor.dtype)
		return;
	struct saved_input record = { call, message->name, tensor.dtype->name,
				      .shape = { tensor.sizes, (size_t)tensor.n_dims } };
	capture_add_input(capture, record, &tensor, importance);
}

void save_storage(struct capture *capture, pid_t pid, const struct storage_message *message)
{
	auto_tensor struct tensor bytes = { 0 };
	auto_error struct error *err = remote_view_shared(pid, message->tensor, &bytes);
	if (err || !bytes.dtype)
		return;
	struct saved_storage record = { message->site.call.graph, message->site.call.number,
					.number = message->number };
	capture_add_storage(capture, record, &bytes);
}
