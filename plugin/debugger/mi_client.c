#include "debugger/mi_client.h"

#include "util/clock.h"
#include "util/link.h"
#include "util/process.h"

#include <stdio.h>
#include <sys/socket.h>

enum {
	QUIT_MS = 10000,
};

struct command {
	int64_t token;
	mi_handler *on_reply;
	struct command *next;
};

struct mi_client {
	pid_t pid;
	struct link link;
	struct mi_parser *parser;
	struct command *unanswered;
	int64_t last_token;
	mi_handler *on_event;
	void *context;
	FILE *trace;
};

struct error *mi_client_create(char *const *argv, mi_handler *on_event, void *context,
			       struct mi_client **ret)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno("cannot connect to %s", argv[0]);
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];
	struct process_spec spec = {
		.argv = argv, .streams = theirs, .keep_fd = -1, .own_session = true
	};
	pid_t pid;
	TRY(process_spawn(&spec, &pid));

	struct mi_client *client = xcalloc(1, sizeof(*client));
	client->pid = pid;
	link_init(&client->link, take_fd(&ours));
	client->parser = mi_parser_create();
	client->on_event = on_event;
	client->context = context;
	const char *trace = getenv("DIVERGE_TRACE_MI");
	client->trace = trace ? fopen(trace, "ae") : NULL;
	*ret = client;
	return NULL;
}

void mi_client_quit(struct mi_client *client)
{
	// gdb takes the end of its input for a "quit".
	shutdown(client->link.fd, SHUT_WR);
	for (int64_t end = clock_ms() + QUIT_MS; link_is_open(&client->link) && clock_ms() < end;) {
		auto_buffer struct buffer ignored = { 0 };
		struct pollfd fd = link_pollfd(&client->link);
		poll(&fd, 1, QUIT_MS);
		link_exchange(&client->link, &ignored);
	}
}

void mi_client_destroy(struct mi_client *client)
{
	if (!client)
		return;
	process_kill(client->pid);
	link_deinit(&client->link);
	mi_parser_destroy(client->parser);
	while (client->unanswered) {
		auto_free struct command *command = client->unanswered;
		client->unanswered = command->next;
	}
	if (client->trace)
		fclose(client->trace);
	free(client);
}

static void mi_client_trace(struct mi_client *client, const struct buffer *bytes)
{
	if (client->trace && bytes->length) {
		fwrite(bytes->data, 1, bytes->length, client->trace);
		fflush(client->trace);
	}
}

void mi_client_send(struct mi_client *client, mi_handler *on_reply, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *text = xvasprintf(format, arguments);
	va_end(arguments);

	struct command *command = xcalloc(1, sizeof(*command));
	*command = (struct command){ ++client->last_token, on_reply, client->unanswered };
	client->unanswered = command;

	auto_buffer struct buffer line = { 0 };
	buffer_printf(&line, "%lld%s\n", (long long)command->token, text);
	mi_client_trace(client, &line);
	link_send(&client->link, line.data, line.length);
}

struct pollfd mi_client_pollfd(const struct mi_client *client)
{
	return link_pollfd(&client->link);
}

static struct error *mi_client_deliver(struct mi_client *client, const struct mi_record *record)
{
	struct command **at = &client->unanswered;
	while (*at && (record->kind != MI_RESULT || (*at)->token != record->token))
		at = &(*at)->next;
	if (!*at)
		return client->on_event(client->context, record);
	auto_free struct command *command = *at;
	*at = command->next;
	return command->on_reply ? command->on_reply(client->context, record) : NULL;
}

struct error *mi_client_dispatch(struct mi_client *client)
{
	auto_buffer struct buffer received = { 0 };
	link_exchange(&client->link, &received);
	mi_client_trace(client, &received);
	mi_parser_feed(client->parser, received.data, received.length);

	struct error *err = NULL;
	for (struct mi_record *record; !err && (record = mi_parser_next(client->parser));) {
		err = mi_client_deliver(client, record);
		mi_record_destroy(record);
	}
	return err;
}

bool mi_client_is_open(const struct mi_client *client)
{
	return link_is_open(&client->link);
}
