// Runs a debugger and talks MI to it without ever blocking. What to say is left to the caller.
#pragma once

#include "debugger/mi_parser.h"
#include "util/error.h"

#include <poll.h>
#include <stdbool.h>

// `record` is borrowed for the call. An error ends mi_client_dispatch(), which returns it.
typedef struct error *mi_handler(void *context, const struct mi_record *record);

struct mi_client;

// `on_event` gets every record that is not the reply to a command. If the environment variable
// DIVERGE_TRACE_MI names a file, both directions are appended to it.
struct error *mi_client_create(char *const *argv, mi_handler *on_event, void *context,
			       struct mi_client **ret);
// Kills the debugger.
void mi_client_destroy(struct mi_client *client);
// Has the debugger detach and exit, and waits for that. No more records are delivered.
void mi_client_quit(struct mi_client *client);

// Queues a command. `on_reply`, which may be NULL, gets its result, ^error included.
void mi_client_send(struct mi_client *client, mi_handler *on_reply, const char *format, ...)
	PRINTF_LIKE(3, 4);
struct pollfd mi_client_pollfd(const struct mi_client *client);
struct error *mi_client_dispatch(struct mi_client *client);
// False once the debugger has closed its output.
bool mi_client_is_open(const struct mi_client *client);
