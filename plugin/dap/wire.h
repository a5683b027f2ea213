// The protocol's framing, and its three kinds of message.
#pragma once

#include "util/buffer.h"
#include "util/error.h"
#include "util/json.h"

// A zeroed one is ready.
struct wire {
	struct buffer received;
	int64_t sent;
	bool closed; // by the client, in either direction
};

void wire_deinit(struct wire *wire);
// Reads what has arrived. Call it only when standard input is readable.
void wire_read(struct wire *wire);
// Takes the next whole request; NULL if there is none yet. It answers a message that is no request
// itself. It fails if the next message cannot be found.
struct error *wire_take_request(struct wire *wire, json_t **ret);

// These consume `body`, which may be NULL, and `error`.
void wire_respond(struct wire *wire, const json_t *request, json_t *body);
void wire_refuse(struct wire *wire, const json_t *request, struct error *error, bool show_user);
void wire_event(struct wire *wire, const char *event, json_t *body);
