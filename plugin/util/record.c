#include "util/record.h"

#include "util/json.h"

#include <math.h>
#include <string.h>

const struct type flag_type = { TYPE_FLAG, .size = sizeof(bool) };
const struct type integer_type = { TYPE_INTEGER, .size = sizeof(int64_t) };
const struct type number_type = { TYPE_NUMBER, .size = sizeof(double) };
const struct type text_type = { TYPE_TEXT, .size = sizeof(char *) };
const struct type document_type = { TYPE_DOCUMENT, .size = sizeof(json_t *) };
const struct type integer_or_null_type = { TYPE_INTEGER, sizeof(int64_t), .nullable = true };
const struct type number_or_null_type = { TYPE_NUMBER, sizeof(double), .nullable = true };
const struct type text_or_null_type = { TYPE_TEXT, sizeof(char *), .nullable = true };
const struct type document_or_null_type = { TYPE_DOCUMENT, sizeof(json_t *), .nullable = true };
const struct type numbers_type = { TYPE_LIST, sizeof(struct numbers), .item = &integer_type };
const struct type numbers_or_null_type = { TYPE_LIST, sizeof(struct numbers), .nullable = true,
					   .item = &integer_type };
const struct type texts_type = { TYPE_LIST, sizeof(struct texts), .item = &text_type };

static bool read_spelled(const json_t *json, struct arena *arena, void *ret)
{
	(void)arena;
	char *end = "";
	const char *text = json_string_value(json);
	*(double *)ret = text ? strtod(text, &end) : json_number_value(json);
	return text ? *text && !*end : json_is_number(json);
}

static json_t *write_spelled(const void *value)
{
	double number = *(const double *)value;
	if (isfinite(number))
		return json_real(number);
	if (isnan(number))
		return json_string("nan");
	return json_string(number > 0 ? "inf" : "-inf");
}

const struct type spelled_number_type = { TYPE_CUSTOM, sizeof(double), .read = read_spelled,
					  .write = write_spelled };

bool record_never(const void *record)
{
	(void)record;
	return false;
}

// A pointer is copied out, since its real type is not known here.
static void *pointer_in(const void *value)
{
	void *pointer;
	memcpy(&pointer, value, sizeof(pointer));
	return pointer;
}

void record_clear(const struct type *type, void *ret)
{
	// A record may have members that are not in its table.
	if (type->kind != TYPE_RECORD)
		memset(ret, 0, type->size);
	if (type->kind == TYPE_INTEGER && type->nullable)
		*(int64_t *)ret = -1;
	else if (type->kind == TYPE_NUMBER)
		*(double *)ret = NAN;
	else if (type->kind == TYPE_TEXT)
		*(const char **)ret = "";
	for (const struct field *field = type->fields; field && field->type; field++)
		record_clear(field->type, (char *)ret + field->offset);
}

// Where a value lies in what is being read.
struct position {
	const struct position *outer; // NULL at the top
	const char *key;	      // NULL for an item of a list
	size_t index;
};

struct reader {
	enum read_mode mode;
	struct arena *arena;
};

// "findings[0].culprit.line"
static char *position_in_words(const struct position *at)
{
	if (!at)
		return xstrdup("");
	auto_free char *outer = position_in_words(at->outer);
	return at->key ? xasprintf("%s%s%.100s", outer, *outer ? "." : "", at->key)
		       : xasprintf("%s[%zu]", outer, at->index);
}

static struct error *refuse(const struct position *at, const char *what)
{
	auto_free char *where = position_in_words(at);
	return error_format("%s %s", *where ? where : "it", what);
}

static struct error *read_value(const struct reader *reader, const struct type *type,
				const json_t *json, const struct position *at, void *ret);

static bool has_key(const struct type *type, const char *key)
{
	for (const struct field *field = type->fields; field->type; field++)
		if (field->key ? strcmp(field->key, key) == 0 : has_key(field->type, key))
			return true;
	return false;
}

// Adds to `n_read` for each key that it finds.
static struct error *read_fields(const struct reader *reader, const struct type *type,
				 const json_t *object, const struct position *outer, char *ret,
				 size_t *n_read)
{
	for (const struct field *field = type->fields; field->type; field++) {
		void *member = ret + field->offset;
		if (!field->key) {
			TRY(read_fields(reader, field->type, object, outer, member, n_read));
			continue;
		}
		const struct position at = { outer, .key = field->key };
		const json_t *json = json_object_get(object, field->key);
		struct reader own = { field->required && field->type->kind == TYPE_CHOICE
					      ? READ_STRICT
					      : reader->mode,
				      reader->arena };
		*n_read += json != NULL;
		if (field->required && json_is_null(json))
			return refuse(&at, "is null");
		if (json)
			TRY(read_value(&own, field->type, json, &at, member));
		else if (reader->mode == READ_STRICT ||
			 (field->required && reader->mode == READ_STORED))
			return refuse(&at, "is missing");
	}
	return NULL;
}

static struct error *read_record(const struct reader *reader, const struct type *type,
				 const json_t *object, const struct position *at, void *ret)
{
	if (!json_is_object(object))
		return refuse(at, "is not an object");
	size_t n_read = 0;
	TRY(read_fields(reader, type, object, at, ret, &n_read));
	if (reader->mode != READ_STRICT || n_read == json_object_size(object))
		return NULL;
	const char *key;
	json_t *value;
	json_object_foreach ((json_t *)object, key, value)
		if (!has_key(type, key))
			return refuse(&(struct position){ at, .key = key }, "is not known");
	return NULL;
}

static struct error *read_list(const struct reader *reader, const struct type *item,
			       const json_t *array, const struct position *outer, void *ret)
{
	if (!json_is_array(array))
		return refuse(outer, "is not a list");
	size_t count = json_array_size(array);
	struct any_list list = { arena_alloc(reader->arena, count, item->size), count };
	for (size_t i = 0; i < count; i++)
		TRY(read_value(reader, item, json_array_get(array, i),
			       &(struct position){ outer, .index = i },
			       list.items + i * item->size));
	memcpy(ret, &list, sizeof(list));
	return NULL;
}

static struct error *read_choice(const struct reader *reader, const struct type *type,
				 const json_t *json, const struct position *at, unsigned *ret)
{
	if (!json_is_string(json))
		return refuse(at, "is not text");
	for (unsigned i = 0; i < type->n_names; i++) {
		if (type->names[i] && strcmp(type->names[i], json_string_value(json)) == 0) {
			*ret = i;
			return NULL;
		}
	}
	return reader->mode == READ_STRICT ? refuse(at, "is none of the names that it may be")
					   : NULL;
}

static struct error *read_given(const struct reader *reader, const struct type *type,
				const json_t *json, const struct position *at, void *ret)
{
	switch (type->kind) {
	case TYPE_FLAG:
		*(bool *)ret = json_is_true(json);
		return json_is_boolean(json) ? NULL : refuse(at, "is neither true nor false");
	case TYPE_INTEGER:
		*(int64_t *)ret = json_integer_value(json);
		return json_is_integer(json) ? NULL : refuse(at, "is not a whole number");
	case TYPE_NUMBER:
		*(double *)ret = json_number_value(json);
		return json_is_number(json) ? NULL : refuse(at, "is not a number");
	case TYPE_TEXT:
		if (!json_is_string(json))
			return refuse(at, "is not text");
		*(const char **)ret = arena_text(reader->arena, json_string_value(json));
		return NULL;
	case TYPE_CHOICE:
		return read_choice(reader, type, json, at, ret);
	case TYPE_RECORD:
		return read_record(reader, type, json, at, ret);
	case TYPE_POINTER: {
		void *item = arena_alloc(reader->arena, 1, type->item->size);
		memcpy(ret, &item, sizeof(item));
		return read_value(reader, type->item, json, at, item);
	}
	case TYPE_LIST:
		return read_list(reader, type->item, json, at, ret);
	case TYPE_DOCUMENT:
		*(json_t **)ret = arena_keep_json(reader->arena, (json_t *)json);
		return NULL;
	case TYPE_CUSTOM:
		break;
	}
	return type->read(json, reader->arena, ret) ? NULL : refuse(at, "has the wrong type");
}

static struct error *read_value(const struct reader *reader, const struct type *type,
				const json_t *json, const struct position *at, void *ret)
{
	if (at || reader->mode != READ_UPDATE)
		record_clear(type, ret);
	bool may_be_null = type_is_nullable(type) ||
			   (reader->mode != READ_STRICT && type->kind != TYPE_RECORD);
	if (json_is_null(json) && type->kind != TYPE_CUSTOM)
		return may_be_null ? NULL : refuse(at, "is null");
	TRY(read_given(reader, type, json, at, ret));
	return type->check ? type->check(ret) : NULL;
}

struct error *record_read(const struct type *type, const json_t *json, enum read_mode mode,
			  struct arena *arena, void *ret)
{
	return read_value(&(struct reader){ mode, arena }, type, json, NULL, ret);
}

struct error *record_parse(const struct type *type, const char *text, size_t length,
			   enum read_mode mode, struct arena *arena, void *ret)
{
	json_error_t problem;
	auto_json json_t *json = json_loadb(text, length, 0, &problem);
	return json ? record_read(type, json, mode, arena, ret) : error_format("%s", problem.text);
}

static bool is_unset(const struct type *type, const void *value)
{
	switch (type->kind) {
	case TYPE_FLAG:
		return !*(const bool *)value;
	case TYPE_INTEGER:
		return *(const int64_t *)value == (type->nullable ? -1 : 0);
	case TYPE_NUMBER:
		return isnan(*(const double *)value);
	case TYPE_TEXT:
		return !pointer_in(value) || !*(const char *)pointer_in(value);
	case TYPE_CHOICE:
		return !*(const unsigned *)value;
	case TYPE_POINTER:
	case TYPE_LIST:
	case TYPE_DOCUMENT:
		return !pointer_in(value);
	case TYPE_RECORD:
	case TYPE_CUSTOM:
		break;
	}
	return false;
}

static json_t *write_fields(const struct type *type, const char *record, json_t *object)
{
	for (const struct field *field = type->fields; field->type; field++) {
		const void *member = record + field->offset;
		if (!field->key)
			write_fields(field->type, member, object);
		else if (!field->due || field->due(record) || !is_unset(field->type, member))
			json_object_set_new(object, field->key, record_write(field->type, member));
	}
	return object;
}

static json_t *write_list(const struct type *item, const void *value)
{
	struct any_list list;
	memcpy(&list, value, sizeof(list));
	json_t *array = json_array();
	for (size_t i = 0; i < list.count; i++)
		json_array_append_new(array, record_write(item, list.items + i * item->size));
	return array;
}

json_t *record_write(const struct type *type, const void *value)
{
	if (type_is_nullable(type) && is_unset(type, value))
		return json_null();
	switch (type->kind) {
	case TYPE_FLAG:
		return json_boolean(*(const bool *)value);
	case TYPE_INTEGER:
		return json_integer(*(const int64_t *)value);
	case TYPE_NUMBER:
		return json_finite(*(const double *)value);
	case TYPE_TEXT:
		return json_text(is_unset(type, value) ? "" : pointer_in(value));
	case TYPE_CHOICE:
		return json_string(type->names[*(const unsigned *)value]);
	case TYPE_RECORD:
		return write_fields(type, value, json_object());
	case TYPE_POINTER:
		return record_write(type->item, pointer_in(value));
	case TYPE_LIST:
		return write_list(type->item, value);
	case TYPE_DOCUMENT:
		return is_unset(type, value) ? json_null() : json_incref(pointer_in(value));
	case TYPE_CUSTOM:
		break;
	}
	return type->write(value);
}

char *record_format(const struct type *type, const void *value)
{
	auto_json json_t *json = record_write(type, value);
	return json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII);
}
