// diverge's end of an agent's socket. The agent sends one message, and waits for its reply.
//
// If DIVERGE_TRACE_CHANNEL names a file, both directions are appended to it.
#pragma once

#include "protocol/message.h"
#include "util/link.h"

#include <stdio.h>

struct channel {
	struct link link;
	struct buffer received;
	enum event latest;
	char *held; // the reply that channel_send_held() will send; or NULL
	FILE *trace;
};

// Takes over `fd`, which may be -1.
void channel_init(struct channel *channel, int fd);
void channel_deinit(struct channel *channel);
// The agent stands down. A handler may call this.
void channel_close(struct channel *channel);

// Hands over each message that has arrived, but "starting", which it answers. An error ends this.
typedef struct error *channel_handler(void *context, const struct message *message);
struct error *channel_dispatch(struct channel *channel, channel_handler *handle, void *context);
// Answers the latest message. NULL is the reply with every field unset.
void channel_reply(struct channel *channel, const union reply *reply);
// The same in two steps, so that the agent stays parked in between.
void channel_hold(struct channel *channel, const union reply *reply);
void channel_send_held(struct channel *channel);
