// One end of a socket that never blocks: what cannot be sent yet waits in a queue.
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#include <poll.h>
#include <stdbool.h>

struct link {
	int fd; // -1 once closed
	struct buffer unsent;
};

// Takes over `fd`.
void link_init(struct link *link, int fd);
void link_deinit(struct link *link);
void link_send(struct link *link, const char *bytes, size_t length);
// Sends what it can and appends what has arrived. The link closes when its peer does.
void link_exchange(struct link *link, struct buffer *received);
// The same, then hands over each whole line, without its newline, and drops it. An error ends this.
typedef struct error *link_handler(void *context, const char *line, size_t length);
struct error *link_read_lines(struct link *link, struct buffer *received, link_handler *handle,
			      void *context);
struct pollfd link_pollfd(const struct link *link);

static inline bool link_is_open(const struct link *link)
{
	return link->fd >= 0;
}
