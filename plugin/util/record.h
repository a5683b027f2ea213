// Reads, checks and writes a struct as JSON, by one table of its fields.
//
// JSON stops here: code further in reads members, so a wrong name fails to compile. A member that
// was null or left out is *unset*:
//
//	text                      "" (never NULL)
//	integer that may be null  -1
//	number                    NaN
//	choice                    its first value
//	list, pointer, document   NULL (an empty list has items, but none to count)
//	anything else             zero
#pragma once

#include "util/arena.h"
#include "util/error.h"
#include "util/list.h"

#include <stdbool.h>
#include <stddef.h>

enum type_kind {
	TYPE_FLAG,
	TYPE_INTEGER,
	TYPE_NUMBER, // the largest double stands for infinity
	TYPE_TEXT,
	TYPE_CHOICE,
	TYPE_RECORD,
	TYPE_POINTER,
	TYPE_LIST,
	TYPE_DOCUMENT, // JSON that is only stored or handed on
	TYPE_CUSTOM,
};

struct type {
	enum type_kind kind;
	size_t size;
	bool nullable;
	const struct field *fields; // of a record; the last has no type
	const struct type *item;    // of a list or a pointer
	const char *const *names;   // of a choice; the first is NULL if it may be null
	size_t n_names;
	// Judges a value that has been read. May be NULL.
	struct error *(*check)(const void *value);
	// For TYPE_CUSTOM. The first says whether it could. The second gives NULL for an unset
	// value.
	bool (*read)(const struct json_t *json, struct arena *arena, void *ret);
	struct json_t *(*write)(const void *value);
};

struct field {
	const char *key; // NULL for a record whose own fields lie among these
	size_t offset;
	const struct type *type;
	bool required;
	// Whether it is written even when it is unset; NULL for always.
	bool (*due)(const void *record);
};

enum read_mode {
	// For another program's message: every key, no other, and null only where it may be.
	READ_STRICT,
	// For a file, which may be from an earlier or a later release: a key that is missing is
	// unset, and a key or a choice that is not known is ignored.
	READ_STORED,
	// The same, but a key that is missing keeps the value that `ret` has.
	READ_UPDATE,
};

// What `ret` points to lives in `arena`. An error names the field.
struct error *record_read(const struct type *type, const struct json_t *json, enum read_mode mode,
			  struct arena *arena, void *ret);
// The same, from text.
struct error *record_parse(const struct type *type, const char *text, size_t length,
			   enum read_mode mode, struct arena *arena, void *ret);
// A new value. A text may be NULL, which counts as "".
struct json_t *record_write(const struct type *type, const void *value);
// The same, as one line of ASCII with no ending. The caller frees it.
char *record_format(const struct type *type, const void *value);
// Makes every member unset.
void record_clear(const struct type *type, void *ret);

// A struct whose members are all unset.
#define BLANK(tag)                                                                                 \
	({                                                                                         \
		struct tag blank_ = { 0 };                                                         \
		record_clear(&tag##_type, &blank_);                                                \
		blank_;                                                                            \
	})

// The tables. That of `struct x` or `enum x` is `x_type`. Each macro fails to compile if a member
// does not have the type that it is said to have.

extern const struct type flag_type, integer_type, number_type, text_type, document_type;
extern const struct type integer_or_null_type, number_or_null_type, text_or_null_type;
extern const struct type document_or_null_type, numbers_type, numbers_or_null_type, texts_type;
// A number, or "nan", "inf" or "-inf".
extern const struct type spelled_number_type;

bool record_never(const void *record);
// For a field that is left out when it is unset.
#define OPTIONAL .due = record_never

// clang-format off
#define MEMBER(tag, member) (((struct tag *)0)->member)
#define LIST_OF(item_type, ...) \
	(&(const struct type){ TYPE_LIST, sizeof(struct numbers), .item = (item_type), __VA_ARGS__ })
#define POINTER_TO(item_type) \
	(&(const struct type){ TYPE_POINTER, sizeof(void *), true, .item = (item_type) })

// A field with a key or a type of its own.
#define FIELD_AS(tag, member, name, its_type, ...) \
	{ .key = (name), .offset = offsetof(struct tag, member), .type = (its_type), __VA_ARGS__ }
#define FIELD(tag, member, ...) \
	FIELD_AS(tag, member, #member, _Generic(MEMBER(tag, member), \
		bool: &flag_type, int64_t: &integer_type, uint64_t: &integer_type, \
		double: &number_type, const char *: &text_type, struct json_t *: &document_type, \
		struct numbers: &numbers_type, struct texts: &texts_type), __VA_ARGS__)
#define NULLABLE(tag, member, ...) \
	FIELD_AS(tag, member, #member, _Generic(MEMBER(tag, member), \
		int64_t: &integer_or_null_type, double: &number_or_null_type, \
		const char *: &text_or_null_type, struct json_t *: &document_or_null_type, \
		struct numbers: &numbers_or_null_type), __VA_ARGS__)
#define CHOICE(tag, member, of, ...) \
	FIELD_AS(tag, member, #member, _Generic(MEMBER(tag, member), enum of: &of##_type), __VA_ARGS__)
// A struct, or a pointer to one, which may be null.
#define NESTED(tag, member, of, ...) \
	FIELD_AS(tag, member, #member, _Generic(MEMBER(tag, member), struct of: &of##_type, \
		const struct of *: POINTER_TO(&of##_type)), __VA_ARGS__)
// A list of structs, or of such pointers.
#define LISTED(tag, member, of, ...) \
	FIELD_AS(tag, member, #member, _Generic(MEMBER(tag, member).items, \
		struct of *: LIST_OF(&of##_type), \
		const struct of **: LIST_OF(POINTER_TO(&of##_type))), __VA_ARGS__)
#define FLATTENED(tag, member, of) \
	FIELD_AS(tag, member, NULL, _Generic(MEMBER(tag, member), struct of: &of##_type))

#define CHECKED_RECORD_TYPE(tag, its_check, ...) \
	const struct type tag##_type = { TYPE_RECORD, sizeof(struct tag), .check = (its_check), \
		.fields = (const struct field[]){ __VA_ARGS__, { 0 } } }
#define RECORD_TYPE(tag, ...) CHECKED_RECORD_TYPE(tag, NULL, __VA_ARGS__)
#define CHOICE_TYPE(tag, ...) \
	const struct type tag##_type = { TYPE_CHOICE, sizeof(enum tag), \
		.names = (const char *const[]){ __VA_ARGS__ }, \
		.n_names = ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ })) }
// clang-format on

// "" for the value that stands for null.
static inline const char *choice_name(const struct type *type, unsigned value)
{
	return type->names[value] ? type->names[value] : "";
}

static inline bool type_is_nullable(const struct type *type)
{
	return type->kind == TYPE_CHOICE ? !type->names[0] : type->nullable;
}
