#include "capture/mapped.h"

#include "capture/folder.h"
#include "util/json.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
	MAX_HEADER = 100 << 20, // the format's own limit
	EXPORT_BYTES = 16 << 20,
};

static struct error *read_header(struct mapped *file)
{
	uint64_t length;
	memcpy(&length, file->bytes, sizeof(length));
	length = le64toh(length);
	if (length > MAX_HEADER || length > file->length - sizeof(length))
		return error_format("its header is cut short");
	json_error_t problem;
	file->header = json_loadb(file->bytes + sizeof(length), length, 0, &problem);
	file->start = sizeof(length) + length;
	return file->header ? NULL : error_format("%s", problem.text);
}

struct error *mapped_init(struct mapped *file, const char *capture, const char *path)
{
	*file = (struct mapped){ 0 };
	auto_close int fd = -1;
	TRY(folder_open_inside(capture, path, &fd));
	off_t length = lseek(fd, 0, SEEK_END);
	if (length < (off_t)sizeof(uint64_t))
		return error_format("%s is damaged: it is cut short", path);
	void *bytes = mmap(NULL, (size_t)length, PROT_READ, MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED)
		return error_errno("cannot map %s", path);
	file->bytes = bytes;
	file->length = (size_t)length;
	struct error *err = error_prefix(read_header(file), "%s is damaged", path);
	if (err)
		mapped_deinit(file);
	return err;
}

void mapped_deinit(struct mapped *file)
{
	if (file->bytes)
		munmap((void *)file->bytes, file->length);
	json_decref(file->header);
	*file = (struct mapped){ 0 };
}

static const struct dtype *dtype_stored_as(const char *name)
{
	for (size_t i = 0; i < n_dtypes; i++)
		if (dtypes[i].safetensors && strcmp(dtypes[i].safetensors, name) == 0)
			return &dtypes[i];
	return NULL;
}

struct error *mapped_tensor(const struct mapped *file, const char *name, struct tensor *ret)
{
	const json_t *described = field(file->header, name);
	struct tensor tensor = { 0 };
	if (!described) {
		*ret = tensor;
		return NULL;
	}
	const json_t *shape = field(described, "shape");
	tensor.dtype = dtype_stored_as(field_string(described, "dtype"));
	// One dimension is kept free for the parts of a complex number.
	size_t most =
		tensor.dtype && tensor.dtype->part ? TENSOR_MAX_DIMS - 2 : TENSOR_MAX_DIMS - 1;
	if (!tensor.dtype || json_array_size(shape) > most)
		return error_format("%s has an unknown dtype or too many dimensions", name);
	tensor.n_dims = (int)json_array_size(shape);
	int64_t stride = 1;
	for (int d = tensor.n_dims; d-- > 0;) {
		tensor.sizes[d] = json_integer_value(json_array_get(shape, (size_t)d));
		tensor.strides[d] = stride;
		if (__builtin_mul_overflow(stride, MAX(tensor.sizes[d], 1), &stride))
			return error_format("the size of %s overflows", name);
	}
	size_t span;
	TRY(tensor_span(&tensor, &span));
	const json_t *offsets = field(described, "data_offsets");
	uint64_t offset = (uint64_t)json_integer_value(json_array_get(offsets, 0));
	size_t room = file->length - file->start;
	if (offset > room || span > room - offset)
		return error_format("%s lies outside the file", name);
	tensor.data = file->bytes + file->start + offset;
	*ret = tensor;
	return NULL;
}

void mapped_forget(const struct mapped *file)
{
	madvise((void *)file->bytes, file->length, MADV_DONTNEED);
}

static struct error *read_sides(const struct mapped *file, const struct tensor_record *record,
				struct sides *sides)
{
	bool shared = field(file->header, "value") != NULL;
	TRY(mapped_tensor(file, shared ? "value" : "compiled", &sides->compiled));
	TRY(mapped_tensor(file, shared ? "value" : "eager", &sides->eager));
	TRY(mapped_tensor(file, "float64", &sides->float64));
	TRY(mapped_tensor(file, "seen", &sides->seen));
	if (!sides->compiled.dtype || !sides->eager.dtype)
		return error_format("it lacks one side");
	sides->tolerance = (struct tolerance){ fmax(record->rtol, 0), fmax(record->atol, 0) };
	sides->dtype = dtype_by_name(record->dtype);
	return NULL;
}

struct error *mapped_sides(struct mapped *file, const char *capture,
			   const struct tensor_record *record, struct sides *ret)
{
	const char *path = record->path;
	if (!*path)
		return error_format("its elements were not saved, because of --keep or --max-dump");
	TRY(mapped_init(file, capture, path));
	struct sides sides = { 0 };
	TRY(error_prefix(read_sides(file, record, &sides), "%s is damaged", path));
	TRY(sides_settle(&sides));
	*ret = sides;
	return NULL;
}

struct error *mapped_export(const struct mapped *file, const char *path)
{
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_errno("cannot export to %s", path);
	for (size_t done = 0; done < file->length;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(
			fd, file->bytes + done, MIN(file->length - done, (size_t)EXPORT_BYTES)));
		if (written < 0) {
			struct error *err = error_errno("cannot export to %s", path);
			unlink(path);
			return err;
		}
		done += (size_t)written;
		mapped_forget(file);
	}
	return NULL;
}
