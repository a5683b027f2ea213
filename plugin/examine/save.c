#include "examine/save.h"

#include "process/remote.h"

struct storage {
	char name[24];
	struct tensor bytes;
};

// The agent describes a storage, or else says only where it lies.
static struct error *read_storage(pid_t pid, const json_t *storage, struct tensor *ret)
{
	if (!field(storage, "address"))
		return remote_tensor(pid, (uint64_t)field_integer(storage, "data", 0), ret);
	int64_t length = field_integer(storage, "bytes", 0);
	char *bytes = malloc((size_t)length + 1);
	if (!bytes)
		return error_format("no memory for it");
	*ret = (struct tensor){ .dtype = dtype_by_name("uint8"),
				.n_dims = 1,
				.sizes = { length },
				.strides = { 1 },
				.data = bytes,
				.owned = bytes };
	return remote_read(pid, (uint64_t)field_integer(storage, "address", 0), bytes,
			   (size_t)length);
}

bool launch_save(struct capture *capture, pid_t pid, const json_t *place, const json_t *message,
		 enum importance importance)
{
	const json_t *described = field(message, "storages");
	size_t count = json_array_size(described);
	auto_free struct storage *storages = xcalloc(count, sizeof(*storages));
	auto_free struct named_tensor *tensors = xcalloc(count, sizeof(*tensors));
	auto_json json_t *sizes = json_array();
	auto_error struct error *err = NULL;
	for (size_t i = 0; i < count && !err; i++) {
		const json_t *storage = json_array_get(described, i);
		snprintf(storages[i].name, sizeof(storages[i].name), "%zu", i);
		err = read_storage(pid, storage, &storages[i].bytes);
		tensors[i] = (struct named_tensor){ storages[i].name, &storages[i].bytes };
		json_array_append(sizes, field(storage, "bytes"));
	}
	bool saved = false;
	if (!err) {
		auto_json json_t *entry = json_object();
		fields_copy(entry, place, (const char *const[]){ "graph", "call", "phase", NULL });
		fields_copy(entry, message,
			    (const char *const[]){ "launch", "arguments", "buffers", "sizes",
						   "triton", NULL });
		json_object_set(entry, "storages", sizes);
		capture_add_launch(capture, entry, tensors, count, importance);
		saved = field(entry, "path") != NULL;
	}
	for (size_t i = 0; i < count; i++)
		tensor_deinit(&storages[i].bytes);
	return saved;
}

void input_save(struct capture *capture, pid_t pid, const json_t *place, const json_t *message,
		enum importance importance)
{
	auto_tensor struct tensor tensor = { 0 };
	auto_error struct error *err =
		remote_tensor(pid, (uint64_t)field_integer(message, "tensor", 0), &tensor);
	if (err || !tensor.dtype)
		return;
	auto_json json_t *entry = json_pack(
		"{s:s, s:s, s:o}", "name", field_string(message, "name"), "dtype",
		tensor.dtype->name, "shape", json_integers(tensor.sizes, (size_t)tensor.n_dims));
	fields_copy(entry, place, (const char *const[]){ "graph", "call", "phase", NULL });
	capture_add_input(capture, entry, &tensor, importance);
}

void storage_save(struct capture *capture, pid_t pid, const json_t *message)
{
	auto_tensor struct tensor bytes = { 0 };
	auto_error struct error *err =
		remote_tensor(pid, (uint64_t)field_integer(message, "tensor", 0), &bytes);
	if (err || !bytes.dtype)
		return;
	auto_json json_t *entry = json_object();
	fields_copy(entry, message, (const char *const[]){ "graph", "call", "number", NULL });
	capture_add_storage(capture, entry, &bytes);
}
