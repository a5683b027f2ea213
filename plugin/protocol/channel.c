#include "protocol/channel.h"

#include <string.h>

void channel_init(struct channel *channel, int fd)
{
	const char *trace = getenv("DIVERGE_TRACE_CHANNEL");
	*channel = (struct channel){ .trace = trace && fd >= 0 ? fopen(trace, "ae") : NULL };
	link_init(&channel->link, fd);
}

void channel_close(struct channel *channel)
{
	link_deinit(&channel->link);
}

void channel_deinit(struct channel *channel)
{
	channel_close(channel);
	buffer_deinit(&channel->received);
	free(take(channel->held));
	if (channel->trace)
		fclose(take(channel->trace));
}

static void trace(const struct channel *channel, char direction, const char *line, size_t length)
{
	if (!channel->trace)
		return;
	fprintf(channel->trace, "%c ", direction);
	fwrite(line, 1, length, channel->trace);
	fputc('\n', channel->trace);
	fflush(channel->trace);
}

void channel_hold(struct channel *channel, const union reply *reply)
{
	union reply blank = reply_blank(channel->latest);
	free(channel->held);
	channel->held = reply_encode(channel->latest, reply ? reply : &blank);
}

void channel_send_held(struct channel *channel)
{
	auto_free char *reply = take(channel->held);
	if (!reply)
		return;
	trace(channel, '>', reply, strlen(reply));
	auto_free char *line = xasprintf("%s\n", reply);
	link_send(&channel->link, line, strlen(line));
}

void channel_reply(struct channel *channel, const union reply *reply)
{
	channel_hold(channel, reply);
	channel_send_held(channel);
}

struct listener {
	struct channel *channel;
	channel_handler *handle;
	void *context;
};

static struct error *on_line(void *context, const char *line, size_t length)
{
	const struct listener *listener = context;
	trace(listener->channel, '<', line, length);
	auto_message struct message message = { 0 };
	TRY(message_decode(line, length, &message));
	listener->channel->latest = message.event;
	if (message.event != EVENT_STARTING)
		return listener->handle(listener->context, &message);
	channel_reply(listener->channel, &(union reply){ .starting = { .tracer = getpid() } });
	return NULL;
}

struct error *channel_dispatch(struct channel *channel, channel_handler *handle, void *context)
{
	return link_read_lines(&channel->link, &channel->received, on_line,
			       &(struct listener){ channel, handle, context });
}
