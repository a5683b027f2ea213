#include "dap/wire.h"

#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <string.h>

#define LENGTH_FIELD "Content-Length:"
#define HEADER_END "\r\n\r\n"

enum {
	MAX_HEADER = 4096,
	MAX_BODY = 16 << 20,
};

void wire_deinit(struct wire *wire)
{
	buffer_deinit(&wire->received);
}

void wire_read(struct wire *wire)
{
	char bytes[65536];
	ssize_t length = read(STDIN_FILENO, bytes, sizeof(bytes));
	if (length > 0)
		buffer_append(&wire->received, bytes, (size_t)length);
	else if (length == 0 || (errno != EINTR && errno != EAGAIN))
		wire->closed = true;
}

static struct error *read_length(const char *header, size_t *ret)
{
	const char *value = strcasestr(header, LENGTH_FIELD);
	if (!value)
		return error_format("a message has no Content-Length");
	value += strlen(LENGTH_FIELD);
	value += strspn(value, " ");
	char *end;
	*ret = strtoull(value, &end, 10);
	if (!isdigit((unsigned char)*value) || (*end && *end != '\r'))
		return error_format("a message's Content-Length is not a number");
	return *ret > MAX_BODY ? error_format("a message is longer than %d bytes", MAX_BODY) : NULL;
}

struct error *wire_take_request(struct wire *wire, json_t **ret)
{
	for (*ret = NULL; !*ret;) {
		const char *start = buffer_text(&wire->received);
		size_t searched =
			wire->received.length < MAX_HEADER ? wire->received.length : MAX_HEADER;
		const char *end = memmem(start, searched, HEADER_END, strlen(HEADER_END));
		if (!end)
			return searched < MAX_HEADER
				       ? NULL
				       : error_format("a message's header has no end");
		auto_free char *header = xasprintf("%.*s", (int)(end - start), start);
		size_t length = 0;
		TRY(read_length(header, &length));
		size_t skipped = (size_t)(end - start) + strlen(HEADER_END);
		if (wire->received.length < skipped + length)
			return NULL;
		json_error_t problem;
		auto_json json_t *message = json_loadb(start + skipped, length, 0, &problem);
		buffer_drop(&wire->received, skipped + length);
		if (!message)
			wire_refuse(wire, NULL,
				    error_format("a message is not JSON: %s", problem.text), false);
		else if (strcmp(field_string(message, "type"), "request") != 0)
			wire_refuse(wire, message, error_format("a message is not a request"),
				    false);
		else
			*ret = take(message);
	}
	return NULL;
}

// Consumes `message`.
static void wire_send(struct wire *wire, json_t *message)
{
	json_object_set_new(message, "seq", json_integer(++wire->sent));
	auto_free char *body = json_dumps(message, JSON_COMPACT);
	json_decref(message);
	auto_free char *text = xasprintf(LENGTH_FIELD " %zu" HEADER_END "%s", strlen(body), body);
	for (size_t done = 0, length = strlen(text); done < length && !wire->closed;) {
		ssize_t written = write(STDOUT_FILENO, text + done, length - done);
		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, -1);
		else if (written < 0)
			wire->closed = true;
		else
			done += (size_t)written;
	}
}

static json_t *response_to(const json_t *request, bool success, json_t *body)
{
	return json_pack("{s:s, s:I, s:s, s:b, s:o*}", "type", "response", "request_seq",
			 (json_int_t)field_integer(request, "seq", 0), "command",
			 field_string(request, "command"), "success", success, "body", body);
}

void wire_respond(struct wire *wire, const json_t *request, json_t *body)
{
	wire_send(wire, response_to(request, true, body));
}

// The words go in as a variable, since braces in a format have a meaning.
void wire_refuse(struct wire *wire, const json_t *request, struct error *error, bool show_user)
{
	auto_free char *words = text_printable(error->message);
	json_t *body =
		json_pack("{s:{s:i, s:s, s:{s:o}, s:b}}", "error", "id", 1, "format", "{_words}",
			  "variables", "_words", json_text(words), "showUser", show_user);
	json_t *response = response_to(request, false, body);
	json_object_set_new(response, "message", json_text(words));
	error_destroy(error);
	wire_send(wire, response);
}

void wire_event(struct wire *wire, const char *event, json_t *body)
{
	wire_send(wire,
		  json_pack("{s:s, s:s, s:o*}", "type", "event", "event", event, "body", body));
}
