// What the user typed at the debugger's prompt, and its answers.
#pragma once

#include "debugger/mi_client.h"
#include "util/buffer.h"

// Sends a typed command. False if it was refused, which the transcript then says.
bool transcript_send(struct buffer *transcript, struct mi_client *client, mi_handler *on_reply,
		     const char *command);
// Keeps whatever a record has for the user to read.
void transcript_take(struct buffer *transcript, const struct mi_record *record);
