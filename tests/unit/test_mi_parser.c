#include "unit.h"

#include "debugger/mi_parser.h"
#include "util/buffer.h"

#include <string.h>

// Lines as gdb 13 and cuda-gdb 13.2 print them, each with its tree written out.
static const char *const transcript[][2] = {
	{ "=thread-group-added,id=\"i1\"", "3 -1 thread-group-added {id:<i1>}" },
	{ "(gdb) ", "7 -1  <>" },
	{ "12^done,bkpt={number=\"1\",thread-groups=[\"i1\"],script={\"p 1\",\"c\"}}",
	  "0 12 done {bkpt:{number:<1>,thread-groups:[<i1>],script:{<p 1>,<c>}}}" },
	{ "^done,bkpt={number=\"1\"},{number=\"1.1\"}",
	  "0 -1 done {bkpt:{number:<1>},{number:<1.1>}}" },
	{ "0^running", "0 0 running {}" },
	{ "*stopped,frame={addr=\"0x7f\",args=[]},stack=[frame={},frame={}]",
	  "1 -1 stopped {frame:{addr:<0x7f>,args:[]},stack:[frame:{},frame:{}]}" },
	{ "+download,{section=\".text\"}", "2 -1 download {{section:<.text>}}" },
	{ "~\"a\\tb \\\"c\\\" \\\\ \\303\\251\\n\"", "4 -1  <a\tb \"c\" \\ \303\251\n>" },
	{ "@\"out\"", "5 -1  <out>" },
	{ "&\"\\e[0m\"", "6 -1  <\033[0m>" },
	{ "max diff 3", "8 -1  <max diff 3>" },
	{ "^error,msg=\"cut short", "8 -1  <^error,msg=\"cut short>" },
	{ "^done,a=[\"1\"}", "8 -1  <^done,a=[\"1\"}>" },
	{ "~\"ends in a backslash\\", "8 -1  <~\"ends in a backslash\\>" },
	{ "7^exit", "0 7 exit {}" },
};

static void write_value(struct buffer *out, const struct mi_value *value)
{
	if (value->name)
		buffer_printf(out, "%s:", value->name);
	if (value->kind == MI_STRING) {
		buffer_printf(out, "<%s>", value->string ? value->string : "");
		return;
	}
	buffer_printf(out, "%c", value->kind == MI_TUPLE ? '{' : '[');
	for (size_t i = 0; i < value->n_items; i++) {
		buffer_printf(out, "%s", i ? "," : "");
		write_value(out, &value->items[i]);
	}
	buffer_printf(out, "%c", value->kind == MI_TUPLE ? '}' : ']');
}

static void check_transcript(const char *ending, size_t packet)
{
	auto_buffer struct buffer bytes = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(transcript); i++)
		buffer_printf(&bytes, "%s%s", transcript[i][0], ending);
	struct mi_parser *parser = mi_parser_create();
	size_t taken = 0;
	for (size_t at = 0; at < bytes.length; at += packet) {
		mi_parser_feed(parser, bytes.data + at,
			       packet < bytes.length - at ? packet : bytes.length - at);
		for (struct mi_record *record; (record = mi_parser_next(parser)); taken++) {
			auto_buffer struct buffer tree = { 0 };
			buffer_printf(&tree, "%d %lld %s ", record->kind, (long long)record->token,
				      record->class);
			write_value(&tree, &record->value);
			assert_string_equal(tree.data, transcript[taken][1]);
			mi_record_destroy(record);
		}
	}
	assert_int_equal(taken, ARRAY_SIZE(transcript));
	mi_parser_destroy(parser);
}

TEST(a_byte_at_a_time_with_each_line_ending)
{
	check_transcript("\n", 1);
	check_transcript("\r\n", 1);
	check_transcript("\r", 1);
}

TEST(in_packets_of_every_size)
{
	for (size_t packet = 2; packet < 600; packet++)
		check_transcript("\r\n", packet);
}

static struct mi_record *parse_one(const char *bytes, size_t length)
{
	struct mi_parser *parser = mi_parser_create();
	mi_parser_feed(parser, bytes, length);
	assert_null(mi_parser_next(parser));
	mi_parser_feed(parser, "\n", 1);
	struct mi_record *record = mi_parser_next(parser);
	mi_parser_destroy(parser);
	assert_non_null(record);
	return record;
}

TEST(an_error_has_its_position)
{
	struct mi_record *record = parse_one("^done,a=\"1\",b;", 14);
	assert_int_equal(record->kind, MI_INVALID);
	assert_string_equal(record->problem, "expected '='");
	assert_int_equal(record->column, 13);
	mi_record_destroy(record);
}

TEST(a_string_may_hold_nuls)
{
	struct mi_record *record = parse_one("^done,v=\"a\\000b\"", 16);
	const struct mi_value *value = mi_find(&record->value, "v");
	assert_int_equal(value->length, 3);
	assert_memory_equal(value->string, "a\0b", 3);
	assert_string_equal(mi_string(&record->value, "missing"), "");
	mi_record_destroy(record);
}

TEST(depth_and_tokens_are_bounded)
{
	auto_buffer struct buffer deep = { 0 };
	buffer_printf(&deep, "^done,a=");
	for (int i = 0; i < 100000; i++)
		buffer_append(&deep, "[", 1);
	struct mi_record *record = parse_one(deep.data, deep.length);
	assert_string_equal(record->problem, "nested too deeply");
	mi_record_destroy(record);
	record = parse_one("99999999999999999999^done", 25);
	assert_string_equal(record->problem, "token too large");
	mi_record_destroy(record);
}

TEST(every_prefix_of_a_line_gives_one_record)
{
	for (size_t i = 0; i < ARRAY_SIZE(transcript); i++)
		for (size_t length = 1; length <= strlen(transcript[i][0]); length++)
			mi_record_destroy(parse_one(transcript[i][0], length));
}

RUN_TESTS(T(a_byte_at_a_time_with_each_line_ending), T(in_packets_of_every_size),
	  T(an_error_has_its_position), T(a_string_may_hold_nuls), T(depth_and_tokens_are_bounded),
	  T(every_prefix_of_a_line_gives_one_record))
