// Finds and starts gdb or cuda-gdb. It reads no .gdbinit, and signals pass straight to the process.
#pragma once

#include "mi/client.h"

// `name` may be NULL, for cuda-gdb if there is one and gdb otherwise.
struct error *gdb_find(const char *name, char **ret);
// A library's symbols are read only on request, and its debugging information only with `symbols`.
struct error *gdb_start(const char *path, bool symbols, mi_handler *on_event, void *context,
			struct mi_client **ret);

bool gdb_failed(const struct mi_record *reply);
// Explains a failed reply to -target-attach.
struct error *gdb_check_attach(const char *path, const struct mi_record *reply);
// `text` as an MI string, quotes included. The caller frees it.
char *gdb_quote(const char *text);
