// Parses GDB/MI output, versions 2 to 4. The caller pushes bytes, split anywhere, and takes
// records; there is no I/O here.
//
// The grammar is looser than the manual's, as gdb's own output is: any item of a tuple or list may
// have a name or lack one. MI3 prints script={"p 1"}, and MI2 prints bkpt={...},{...}.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	MI_MAX_DEPTH = 128,
	MI_MAX_LINE = 64 << 20,
};

enum mi_value_kind {
	MI_STRING,
	MI_TUPLE,
	MI_LIST,
};

struct mi_value {
	enum mi_value_kind kind;
	char *name;   // NULL if it has none
	char *string; // ends in a NUL, and may hold others
	size_t length;
	struct mi_value *items;
	size_t n_items;
};

enum mi_record_kind {
	MI_RESULT,  // ^done
	MI_EXEC,    // *stopped
	MI_STATUS,  // +download
	MI_NOTIFY,  // =thread-created
	MI_CONSOLE, // ~"text"
	MI_TARGET,  // @"text"
	MI_LOG,	    // &"text"
	MI_PROMPT,  // (gdb)
	MI_INVALID, // anything else; parsing carries on with the next line
};

struct mi_record {
	enum mi_record_kind kind;
	int64_t token; // -1 if it has none
	char *class;   // "done", "stopped"; "" for the kinds that have none
	// A tuple of results; or a string: the text of a stream record, or an invalid line.
	struct mi_value value;
	const char *problem; // for MI_INVALID: what was wrong,
	size_t column;	     // and at which byte
	struct mi_record *next;
};

struct mi_parser *mi_parser_create(void);
void mi_parser_destroy(struct mi_parser *parser);
// Lines may end in LF, CRLF or CR.
void mi_parser_feed(struct mi_parser *parser, const char *bytes, size_t length);
// The oldest complete record, which the caller destroys; or NULL.
struct mi_record *mi_parser_next(struct mi_parser *parser);
void mi_record_destroy(struct mi_record *record);

// The first item of that name, or NULL. Both accept NULL and lend their result.
const struct mi_value *mi_find(const struct mi_value *value, const char *name);
// "" if there is no such string.
const char *mi_string(const struct mi_value *value, const char *name);
