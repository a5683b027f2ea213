#include "process/helper.h"

#include "process/script.h"
#include "util/keeper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

struct error *helper_start_module(struct helper *child, const char *python, const char *module,
				 const char *setting)
{
	int fd;
	TRY(script_start_helper(python, module, setting, &child->pid, &fd));
	link_init(&child->agent, fd);
	return NULL;
}

struct error *helper_start(struct helper *child, const char *python)
{
	return helper_start_module(child, python, "rerun", "OMP_THREAD_LIMIT=1");
}

void helper_kill(const struct helper *child)
{
	if (child->pid)
		kill(child->pid, KEEPER_SIGNAL);
}

int helper_reap(struct helper *child)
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

struct pollfd helper_pollfd(const struct helper *child)
{
	return child->pid ? link_pollfd(&child->agent) : (struct pollfd){ .fd = -1 };
}

void helper_reply(struct helper *child, json_t *request)
{
	auto_free char *text = json_dumps(request, JSON_COMPACT);
	json_decref(request);
	link_send(&child->agent, text, strlen(text));
	link_send(&child->agent, "\n", 1);
}

static struct error *on_line(void *context, const char *line, size_t length)
{
	struct helper *child = context;
	auto_json json_t *message = json_loadb(line, length, 0, NULL);
	const char *event = field_string(message, "event");
	if (strcmp(event, "fatal") == 0)
		return error_format("%s", field_string(message, "message"));
	if (strcmp(event, "starting") == 0) {
		helper_reply(child, json_pack("{s:i}", "tracer", (int)getpid()));
		return NULL;
	}
	if (strcmp(event, "hello") == 0)
		child->traced = (pid_t)field_integer(message, "pid", 0);
	return child->on_message(child->context, event, message);
}

struct error *helper_dispatch(struct helper *child)
{
	return link_read_lines(&child->agent, &child->received, on_line, child);
}

bool helper_is_listening(const struct helper *child)
{
	return child->pid && link_is_open(&child->agent);
}
