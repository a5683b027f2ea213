#include "process/entrance.h"

#include "util/procfs.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
	// Strangers that keep knocking must not hold the run up.
	MOST_AT_A_TIME = 64,
};

struct error *entrance_open(const char *name, int *fd_ret)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
	size_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, (socklen_t)length) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return error_errno("cannot make a socket for the script's child processes");
	*fd_ret = take_fd(&fd);
	return NULL;
}

bool entrance_admit(int entrance, pid_t keeper, pid_t *pid_ret, int *fd_ret)
{
	for (int n = 0; n < MOST_AT_A_TIME; n++) {
		auto_close int fd = accept4(entrance, NULL, NULL, SOCK_CLOEXEC);
		if (fd < 0)
			return false;
		struct ucred peer;
		socklen_t size = sizeof(peer);
		if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
		    peer.uid == geteuid() && procfs_descends(peer.pid, keeper)) {
			*pid_ret = peer.pid;
			*fd_ret = take_fd(&fd);
			return true;
		}
	}
	return false;
}
