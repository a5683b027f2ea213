#include "debugger/mi_parser.h"

#include "util/buffer.h"

#include <stdbool.h>
#include <string.h>

struct mi_parser {
	struct buffer line;
	bool overlong;
	struct mi_record *first;
	struct mi_record **last;
};

// A position in one line. The line ends in a NUL, so looking at `*at` is always safe.
struct cursor {
	const char *at;
	const char *end;
	const char *problem;
};

static bool fail(struct cursor *cursor, const char *problem)
{
	cursor->problem = problem;
	return false;
}

static bool skip(struct cursor *cursor, char expected)
{
	if (*cursor->at != expected)
		return false;
	cursor->at++;
	return true;
}

static char *parse_word(struct cursor *cursor)
{
	size_t length = strspn(cursor->at, "abcdefghijklmnopqrstuvwxyz"
					   "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
	if (!length)
		return NULL;
	char *word = xasprintf("%.*s", (int)length, cursor->at);
	cursor->at += length;
	return word;
}

static char parse_escape(struct cursor *cursor)
{
	static const char letters[] = "abefnrtv";
	static const char meanings[] = "\a\b\033\f\n\r\t\v";
	unsigned code = 0;
	int digits = 0;
	for (; digits < 3 && *cursor->at >= '0' && *cursor->at <= '7'; digits++)
		code = code * 8 + (unsigned)(*cursor->at++ - '0');
	if (digits)
		return (char)code;
	char letter = *cursor->at++;
	const char *known = memchr(letters, letter, sizeof(letters) - 1);
	if (known)
		return meanings[known - letters];
	return letter;
}

static bool parse_string(struct cursor *cursor, struct mi_value *value)
{
	if (!skip(cursor, '"'))
		return fail(cursor, "expected a value");
	auto_buffer struct buffer text = { 0 };
	while (!skip(cursor, '"')) {
		bool escaped = skip(cursor, '\\');
		if (cursor->at == cursor->end)
			return fail(cursor, "unterminated string");
		char byte;
		if (escaped)
			byte = parse_escape(cursor);
		else
			byte = *cursor->at++;
		buffer_append(&text, &byte, 1);
	}
	value->kind = MI_STRING;
	value->length = text.length;
	value->string = buffer_take(&text);
	return true;
}

static bool parse_item(struct cursor *cursor, int depth, struct mi_value *parent)
{
	struct mi_value *item = append(parent->items, parent->n_items);
	item->name = parse_word(cursor);
	if (item->name && !skip(cursor, '='))
		return fail(cursor, "expected '='");

	char closer;
	if (skip(cursor, '{')) {
		item->kind = MI_TUPLE;
		closer = '}';
	} else if (skip(cursor, '[')) {
		item->kind = MI_LIST;
		closer = ']';
	} else {
		return parse_string(cursor, item);
	}
	if (depth >= MI_MAX_DEPTH)
		return fail(cursor, "nested too deeply");
	if (skip(cursor, closer))
		return true;
	do {
		if (!parse_item(cursor, depth + 1, item))
			return false;
	} while (skip(cursor, ','));
	return skip(cursor, closer) || fail(cursor, "expected ',' or a closing bracket");
}

static bool parse_results(struct cursor *cursor, struct mi_record *record)
{
	record->class = parse_word(cursor);
	if (!record->class)
		return fail(cursor, "expected a class");
	record->value.kind = MI_TUPLE;
	while (skip(cursor, ','))
		if (!parse_item(cursor, 0, &record->value))
			return false;
	return true;
}

static bool parse_record(struct cursor *cursor, struct mi_record *record)
{
	static const char sigils[] = {
		[MI_RESULT] = '^',  [MI_EXEC] = '*',   [MI_STATUS] = '+', [MI_NOTIFY] = '=',
		[MI_CONSOLE] = '~', [MI_TARGET] = '@', [MI_LOG] = '&',
	};
	if (strncmp(cursor->at, "(gdb)", 5) == 0) {
		record->kind = MI_PROMPT;
		cursor->at += 5;
		return true;
	}
	for (; *cursor->at >= '0' && *cursor->at <= '9'; cursor->at++) {
		if (record->token >= INT64_MAX / 10)
			return fail(cursor, "token too large");
		record->token = (record->token < 0 ? 0 : record->token * 10) + (*cursor->at - '0');
	}
	const char *sigil = memchr(sigils, *cursor->at, sizeof(sigils));
	if (!sigil)
		return fail(cursor, "not a record");
	cursor->at++;
	record->kind = (enum mi_record_kind)(sigil - sigils);
	if (record->kind >= MI_CONSOLE)
		return parse_string(cursor, &record->value);
	return parse_results(cursor, record);
}

static void mi_value_deinit(struct mi_value *value)
{
	for (size_t i = 0; i < value->n_items; i++)
		mi_value_deinit(&value->items[i]);
	free(value->items);
	free(value->name);
	free(value->string);
}

static void mi_parser_end_line(struct mi_parser *parser)
{
	struct buffer *line = &parser->line;
	struct cursor cursor = { .at = line->data, .end = line->data + line->length };
	struct mi_record *record = xcalloc(1, sizeof(*record));
	record->token = -1;

	if (parser->overlong) {
		fail(&cursor, "line too long");
	} else if (parse_record(&cursor, record)) {
		cursor.at += strspn(cursor.at, " ");
		if (cursor.at != cursor.end)
			fail(&cursor, "unexpected text after the record");
	}
	if (cursor.problem) {
		mi_value_deinit(&record->value);
		free(take(record->class));
		record->kind = MI_INVALID;
		record->problem = cursor.problem;
		record->column = (size_t)(cursor.at - line->data);
		record->value = (struct mi_value){ .kind = MI_STRING, .length = line->length };
		record->value.string = buffer_take(line);
	}
	if (!record->class)
		record->class = xstrdup("");
	*parser->last = record;
	parser->last = &record->next;
	buffer_drop(line, line->length);
	parser->overlong = false;
}

struct mi_parser *mi_parser_create(void)
{
	struct mi_parser *parser = xcalloc(1, sizeof(*parser));
	parser->last = &parser->first;
	return parser;
}

void mi_parser_destroy(struct mi_parser *parser)
{
	if (!parser)
		return;
	while (parser->first)
		mi_record_destroy(mi_parser_next(parser));
	buffer_deinit(&parser->line);
	free(parser);
}

void mi_parser_feed(struct mi_parser *parser, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (bytes[i] == '\n' || bytes[i] == '\r') {
			if (parser->line.length)
				mi_parser_end_line(parser);
		} else if (parser->line.length < MI_MAX_LINE) {
			buffer_append(&parser->line, &bytes[i], 1);
		} else {
			parser->overlong = true;
		}
	}
}

struct mi_record *mi_parser_next(struct mi_parser *parser)
{
	struct mi_record *record = parser->first;
	if (record)
		parser->first = take(record->next);
	if (!parser->first)
		parser->last = &parser->first;
	return record;
}

void mi_record_destroy(struct mi_record *record)
{
	if (!record)
		return;
	mi_value_deinit(&record->value);
	free(record->class);
	free(record);
}

const struct mi_value *mi_find(const struct mi_value *value, const char *name)
{
	for (size_t i = 0; value && i < value->n_items; i++)
		if (value->items[i].name && strcmp(value->items[i].name, name) == 0)
			return &value->items[i];
	return NULL;
}

const char *mi_string(const struct mi_value *value, const char *name)
{
	const struct mi_value *item = mi_find(value, name);
	return item && item->string ? item->string : "";
}
