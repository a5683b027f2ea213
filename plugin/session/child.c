#include "session/child.h"

#include "session/script.h"
#include "util/keeper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

struct error *child_start_module(struct child *child, const char *python, const char *module,
				 const char *setting)
{
	int fd;
	TRY(script_start_helper(python, module, setting, &child->pid, &fd));
	link_init(&child->agent, fd);
	return NULL;
}

struct error *child_start(struct child *child, const char *python)
{
	return child_start_module(child, python, "rerun", "OMP_THREAD_LIMIT=1");
}

void child_kill(const struct child *child)
{
	if (child->pid)
		kill(child->pid, KEEPER_SIGNAL);
}

int child_reap(struct child *child)
{
	int status = 0;
	if (!child->pid)
		return status;
	TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	child->pid = 0;
	link_deinit(&child->agent);
	buffer_deinit(&child->received);
	return status;
}

struct pollfd child_pollfd(const struct child *child)
{
	return child->pid ? link_pollfd(&child->agent) : (struct pollfd){ .fd = -1 };
}

void child_reply(struct child *child, json_t *request)
{
	auto_free char *text = json_dumps(request, JSON_COMPACT);
	json_decref(request);
	link_send(&child->agent, text, strlen(text));
	link_send(&child->agent, "\n", 1);
}

static struct error *on_line(void *context, const char *line, size_t length)
{
	struct child *child = context;
	auto_json json_t *message = json_loadb(line, length, 0, NULL);
	const char *event = field_string(message, "event");
	if (strcmp(event, "fatal") == 0)
		return error_format("%s", field_string(message, "message"));
	if (strcmp(event, "starting") == 0) {
		child_reply(child, json_pack("{s:i}", "tracer", (int)getpid()));
		return NULL;
	}
	if (strcmp(event, "hello") == 0)
		child->traced = (pid_t)field_integer(message, "pid", 0);
	return child->on_message(child->context, event, message);
}

struct error *child_dispatch(struct child *child)
{
	return link_read_lines(&child->agent, &child->received, on_line, child);
}

bool child_is_listening(const struct child *child)
{
	return child->pid && link_is_open(&child->agent);
}
