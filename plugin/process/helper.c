#include "process/helper.h"

#include "util/keeper.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

struct error *helper_start(struct helper *helper, struct interpreter interpreter,
			   const char *module, const char *setting)
{
	int fd;
	TRY(script_start_helper(interpreter, module, setting, &helper->pid, &fd));
	channel_init(&helper->channel, fd);
	return NULL;
}

void helper_kill(const struct helper *helper)
{
	if (helper->pid)
		kill(helper->pid, KEEPER_SIGNAL);
}

int helper_reap(struct helper *helper)
{
	int status = 0;
	if (!helper->pid)
		return status;
	TEMP_FAILURE_RETRY(waitpid(helper->pid, &status, 0));
	helper->pid = 0;
	channel_deinit(&helper->channel);
	return status;
}

struct pollfd helper_pollfd(const struct helper *helper)
{
	return helper->pid ? link_pollfd(&helper->channel.link) : (struct pollfd){ .fd = -1 };
}

static struct error *on_message(void *context, const struct message *message)
{
	struct helper *helper = context;
	if (message->event == EVENT_FATAL)
		return error_format("%s", message->fatal.message);
	if (message->event != EVENT_HELLO)
		return helper->on_message(helper->context, message);
	helper->traced = (pid_t)message->hello.pid;
	helper->marker = (uint64_t)message->hello.marker;
	channel_reply(&helper->channel, &(union reply){ .hello = { .task = TASK_HELP } });
	return NULL;
}

struct error *helper_dispatch(struct helper *helper)
{
	return channel_dispatch(&helper->channel, on_message, helper);
}

bool helper_is_listening(const struct helper *helper)
{
	return helper->pid && link_is_open(&helper->channel.link);
}
