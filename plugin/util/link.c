#include "util/link.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

void link_init(struct link *link, int fd)
{
	*link = (struct link){ .fd = fd };
}

void link_deinit(struct link *link)
{
	close_pointer(&link->fd);
	link->fd = -1;
	buffer_deinit(&link->unsent);
}

static void link_flush(struct link *link)
{
	if (!link->unsent.length)
		return;
	ssize_t sent =
		send(link->fd, link->unsent.data, link->unsent.length, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent >= 0)
		buffer_drop(&link->unsent, (size_t)sent);
	else if (errno != EAGAIN && errno != EINTR)
		// The peer has gone, but its last words may still be waiting to be read.
		buffer_deinit(&link->unsent);
}

void link_send(struct link *link, const char *bytes, size_t length)
{
	if (!link_is_open(link))
		return;
	buffer_append(&link->unsent, bytes, length);
	link_flush(link);
}

void link_exchange(struct link *link, struct buffer *received)
{
	if (!link_is_open(link))
		return;
	link_flush(link);
	char bytes[65536];
	ssize_t length = recv(link->fd, bytes, sizeof(bytes), MSG_DONTWAIT);
	if (length > 0)
		buffer_append(received, bytes, (size_t)length);
	else if (length == 0 || (errno != EAGAIN && errno != EINTR))
		link_deinit(link);
}

struct error *link_read_lines(struct link *link, struct buffer *received, link_handler *handle,
			      void *context)
{
	size_t searched = received->length;
	link_exchange(link, received);
	while (searched < received->length) {
		const char *end =
			memchr(received->data + searched, '\n', received->length - searched);
		if (!end)
			break;
		size_t length = (size_t)(end - received->data);
		TRY(handle(context, received->data, length));
		buffer_drop(received, length + 1);
		searched = 0;
	}
	return NULL;
}

struct pollfd link_pollfd(const struct link *link)
{
	return (struct pollfd){ .fd = link->fd,
				.events = link->unsent.length ? POLLIN | POLLOUT : POLLIN };
}
