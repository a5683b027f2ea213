// Finds and starts gdb or cuda-gdb. It reads no .gdbinit, and signals pass straight to the process.
#pragma once

#include "debugger/mi_client.h"

// `name` may be NULL, for gdb, or for cuda-gdb if that is all there is or `for_device` is set.
struct error *gdb_find(const char *name, bool for_device, char **ret);
// A library's symbols are read only on request, and its debugging information only with `symbols`.
struct error *gdb_start(const char *path, bool symbols, mi_handler *on_event, void *context,
			struct mi_client **ret);

bool gdb_failed(const struct mi_record *reply);
// Explains a failed reply to -target-attach.
struct error *gdb_check_attach(const char *path, const struct mi_record *reply);
// `text` as an MI string, quotes included. The caller frees it.
char *gdb_quote(const char *text);

// The reply to gdb_ask_kind() says whether the debugger is cuda-gdb.
void gdb_ask_kind(struct mi_client *client, mi_handler *on_reply);
bool gdb_is_cuda(const struct mi_record *reply);
// Without this, cuda-gdb would kill the process at a fault on the device and not say why.
void gdb_stop_at_device_faults(struct mi_client *client);
// What the fault is, if a *stopped record is for one; otherwise NULL.
const char *gdb_device_fault(const struct mi_value *stop);
// For cuda-gdb, once it has attached and before the process loads CUDA. It would kill a process
// whose device it cannot use, or whose kernel faults.
void gdb_keep_off_device(struct mi_client *client);
