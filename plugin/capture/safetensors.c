#include "capture/safetensors.h"

#include "tensor/pieces.h"
#include "util/buffer.h"
#include "util/json.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

enum {
	BLOCK = 4096, // elements written at a time
	WIDEST = 8,   // bytes in a stored element
};

struct layout {
	struct tensor view;
	const struct dtype *stored;
};

static struct layout layout_of(const struct tensor *tensor)
{
	struct layout layout = { *tensor, tensor->dtype };
	if (!layout.stored->safetensors) {
		layout.view = tensor_as_real(tensor);
		layout.stored = layout.view.dtype;
	}
	if (!layout.stored->safetensors)
		layout.stored = dtype_by_name("float32");
	return layout;
}

// Whether an entry is written in the round for elements of `size` bytes. The widest go first,
// so that every tensor is aligned.
static bool is_due(const struct named_tensor *entry, size_t size)
{
	return entry->tensor && entry->tensor->dtype &&
	       layout_of(entry->tensor).stored->size == size;
}

// Returns the bytes of data that follow the header.
static uint64_t make_header(const struct named_tensor *tensors, size_t count, struct buffer *ret)
{
	json_t *metadata = json_object();
	auto_json json_t *header = json_pack("{s:o}", "__metadata__", metadata);
	json_int_t offset = 0;
	for (size_t size = WIDEST; size; size /= 2) {
		for (size_t i = 0; i < count; i++) {
			if (!is_due(&tensors[i], size))
				continue;
			struct layout layout = layout_of(tensors[i].tensor);
			json_int_t end = offset + tensor_count(&layout.view) * (json_int_t)size;
			json_t *shape =
				json_integers(layout.view.sizes, (size_t)layout.view.n_dims);
			json_object_set_new(header, tensors[i].name,
					    json_pack("{s:s, s:o, s:[I,I]}", "dtype",
						      layout.stored->safetensors, "shape", shape,
						      "data_offsets", offset, end));
			json_object_set_new(metadata, tensors[i].name,
					    json_string(tensors[i].tensor->dtype->name));
			offset = end;
		}
	}
	auto_free char *text = json_dumps(header, JSON_COMPACT);
	buffer_printf(ret, "%s%*s", text, (int)(-strlen(text) % WIDEST), "");
	return (uint64_t)offset;
}

uint64_t safetensors_size(const struct named_tensor *tensors, size_t count)
{
	auto_buffer struct buffer header = { 0 };
	uint64_t data = make_header(tensors, count, &header);
	return sizeof(uint64_t) + header.length + data;
}

static bool write_piece(FILE *file, const struct tensor *tensor)
{
	struct layout layout = layout_of(tensor);
	struct tensor flat = tensor_coalesced(&layout.view);
	int64_t total = tensor_count(&flat);
	char bytes[BLOCK * WIDEST];
	for (int64_t start = 0; start < total; start += BLOCK) {
		size_t count = (size_t)MIN(BLOCK, total - start);
		if (layout.stored == flat.dtype) {
			tensor_pack(&flat, start, count, bytes);
		} else {
			double wide[BLOCK];
			tensor_load(&flat, start, count, wide);
			for (size_t i = 0; i < count; i++)
				memcpy(bytes + i * sizeof(float), &(float){ (float)wide[i] },
				       sizeof(float));
		}
		if (fwrite(bytes, layout.stored->size, count, file) != count)
			return false;
	}
	return true;
}

static bool write_elements(FILE *file, const struct tensor *tensor)
{
	auto_piece_reader struct piece_reader reader = { tensor, .end = pieces_count(tensor) };
	for (int64_t number = 0; number < reader.end; number++)
		if (!piece_reader_read(&reader, number) || !write_piece(file, &reader.piece))
			return false;
	return true;
}

bool safetensors_write(FILE *file, const struct named_tensor *tensors, size_t count)
{
	auto_buffer struct buffer header = { 0 };
	make_header(tensors, count, &header);
	uint64_t length = htole64(header.length);
	if (fwrite(&length, sizeof(length), 1, file) != 1 ||
	    fwrite(header.data, header.length, 1, file) != 1)
		return false;
	for (size_t size = WIDEST; size; size /= 2)
		for (size_t i = 0; i < count; i++)
			if (is_due(&tensors[i], size) && !write_elements(file, tensors[i].tensor))
				return false;
	return true;
}
