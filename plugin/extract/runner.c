#include "extract/runner.h"

#include "process/helper.h"
#include "rerun/rerun.h"
#include "session/session.h"
#include "util/scratch.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

enum {
	TICK_MS = 100,
};

static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
static volatile sig_atomic_t interrupted;

struct runner {
	const struct recipe *recipe;
	struct session_options options;
	struct sigaction before[ARRAY_SIZE(signals)];
	char *folder;
	struct helper helper;
	bool idle;		   // the helper waits for a script
	enum script_ending ending; // of the latest
	char *data_script;	   // that wrote the data now in the folder
	char *breakage;
};

static void on_signal(int signal)
{
	interrupted = signal;
}

static struct error *on_message(void *context, const struct message *message)
{
	struct runner *runner = context;
	if (message->event == EVENT_FORK_SERVER) {
		channel_reply(&runner->helper.channel,
			      &(union reply){ .fork_server = runner->recipe->orders });
		return NULL;
	}
	if (message->event != EVENT_IDLE)
		return message_out_of_turn(message);
	runner->idle = true;
	runner->ending = message->idle.ending;
	if (runner->ending == SCRIPT_BROKE) {
		free(runner->breakage);
		runner->breakage = xstrdup(message->idle.why);
	}
	return NULL;
}

struct error *runner_create(const struct recipe *recipe, const struct session_options *options,
			    struct runner **ret)
{
	struct runner *runner = xcalloc(1, sizeof(*runner));
	runner->recipe = recipe;
	runner->options = (struct session_options){
		.python = rerun_python(recipe->report, options->python),
		.debugger = options->debugger,
		.capture.keep = IMPORTANCE_NEVER,
		.rtol = -1,
		.atol = -1,
		.taps = TAPS_AUTO,
		.virtual_gpu = recipe->report->run.virtual_gpu,
		.own_terminal = true,
	};
	runner->helper = (struct helper){ .on_message = on_message, .context = runner };
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (sigaction(signals[i], NULL, &runner->before[i]) == 0 &&
		    runner->before[i].sa_handler != SIG_IGN)
			signal(signals[i], on_signal);
	struct error *err = scratch_make("extract", &runner->folder);
	if (err)
		runner_destroy(runner);
	else
		*ret = runner;
	return err;
}

void runner_destroy(struct runner *runner)
{
	if (!runner)
		return;
	helper_kill(&runner->helper);
	helper_reap(&runner->helper);
	scratch_remove(runner->folder);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &runner->before[i], NULL);
	free(runner->folder);
	free(runner->data_script);
	free(runner->breakage);
	free(runner);
}

const char *runner_folder(const struct runner *runner)
{
	return runner->folder;
}

const char *runner_breakage(const struct runner *runner)
{
	return runner->breakage;
}

static struct error *write_script(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");
	bool written = file && fputs(text, file) != EOF;
	return (file && fclose(file) != 0) || !written ? error_errno("cannot write %s", path)
						       : NULL;
}

static struct error *wait_until_idle(struct runner *runner)
{
	while (!runner->idle) {
		if (interrupted)
			return error_format("interrupted");
		if (!helper_is_listening(&runner->helper))
			return error_format("the interpreter ended early; is it Python?");
		struct pollfd fd = helper_pollfd(&runner->helper);
		poll(&fd, 1, TICK_MS);
		TRY(helper_dispatch(&runner->helper));
	}
	return NULL;
}

static struct error *run(struct runner *runner, const char *name, const char *text,
			 enum script_ending *ret)
{
	auto_free char *path = xasprintf("%s/%s", runner->folder, name);
	TRY(write_script(path, text));
	if (!runner->helper.pid)
		TRY(helper_start(
			&runner->helper,
			(struct interpreter){ runner->options.python, runner->options.virtual_gpu },
			"fork_server", NULL));
	TRY(wait_until_idle(runner));
	runner->idle = false;
	channel_reply(&runner->helper.channel, &(union reply){ .idle = { path } });
	TRY(wait_until_idle(runner));
	if (runner->ending == SCRIPT_NOT_RUN)
		return error_format("the agent did not run %s", path);
	*ret = runner->ending;
	return NULL;
}

static struct error *make_data(struct runner *runner, const struct excerpt *excerpt,
			       enum script_ending *ret)
{
	*ret = SCRIPT_PASSED;
	auto_free char *text = excerpt->real_data ? writer_data_script(excerpt) : NULL;
	if (!text || (runner->data_script && strcmp(text, runner->data_script) == 0))
		return NULL;
	free(take(runner->data_script));
	TRY(run(runner, "make_data.py", text, ret));
	if (*ret == SCRIPT_PASSED)
		runner->data_script = take(text);
	return NULL;
}

struct error *runner_try(struct runner *runner, const struct excerpt *excerpt,
			 const struct change *change, enum script_ending *ret)
{
	TRY(make_data(runner, excerpt, ret));
	auto_free char *text = writer_script(excerpt, change);
	return *ret == SCRIPT_PASSED ? run(runner, "tried.py", text, ret) : NULL;
}

struct error *runner_holds(struct runner *runner, const struct excerpt *excerpt,
			   const char *expression, bool *ret)
{
	auto_free char *text = writer_question(excerpt, expression);
	enum script_ending ending = SCRIPT_NOT_RUN;
	TRY(run(runner, "question.py", text, &ending));
	*ret = ending == SCRIPT_PASSED;
	return NULL;
}

struct error *runner_observe(struct runner *runner, const struct excerpt *excerpt,
			     const struct change *change, const struct report **ret)
{
	enum script_ending ending;
	TRY(make_data(runner, excerpt, &ending));
	if (ending != SCRIPT_PASSED)
		return error_format("its inputs cannot be made again: %s", runner->breakage);
	auto_free char *text = writer_script(excerpt, change);
	auto_free char *path = xasprintf("%s/" WRITER_SCRIPT, runner->folder);
	auto_free char *capture = xasprintf("%s/capture", runner->folder);
	TRY(write_script(path, text));
	struct session_options options = runner->options;
	options.target = path;
	options.arguments = (char *const[]){ NULL };
	options.capture.path = capture;
	struct session *session;
	TRY(session_create(&options, &session));
	while (!interrupted && session_status(session).state != SESSION_ENDED) {
		session_poll(session, NULL, 0, -1);
		session_dispatch(session);
	}
	struct error *err = NULL;
	if (interrupted || !session_report(session))
		err = error_format("%s", interrupted ? "interrupted" : session_trouble(session));
	else
		*ret = report_hold(session_report(session));
	session_destroy(session);
	return err;
}

size_t count_findings(const struct report *report, enum verdict verdict)
{
	size_t count = 0;
	foreach (finding, report->findings)
		count += finding->verdict == verdict;
	return count;
}
