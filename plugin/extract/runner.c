#include "extract/runner.h"

#include "rerun/rerun.h"
#include "process/helper.h"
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
	struct helper runner;
	json_t *ready;	   // what the runner last said, while it waits for a script
	char *data_script; // that wrote the data now in the folder
	char *breakage;
};

static void on_signal(int signal)
{
	interrupted = signal;
}

static struct error *on_message(void *context, const char *event, json_t *message)
{
	struct runner *runner = context;
	const struct recipe *recipe = runner->recipe;
	json_t *environment = field(recipe->contents, "environment");
	if (strcmp(event, "ready") == 0)
		runner->ready = json_incref(message);
	else
		helper_reply(&runner->runner,
			    json_pack("{s:s, s:O, s:o}", "do", "rerun", "files", recipe->files,
				      "environment",
				      environment ? json_incref(environment) : json_object()));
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
		.own_terminal = true,
	};
	runner->runner = (struct helper){ .on_message = on_message, .context = runner };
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
	helper_kill(&runner->runner);
	helper_reap(&runner->runner);
	scratch_remove(runner->folder);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &runner->before[i], NULL);
	json_decref(runner->ready);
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

static struct error *wait_for_runner(struct runner *runner)
{
	while (!runner->ready) {
		if (interrupted)
			return error_format("interrupted");
		if (!helper_is_listening(&runner->runner))
			return error_format("the interpreter ended early; is it Python?");
		struct pollfd fd = helper_pollfd(&runner->runner);
		poll(&fd, 1, TICK_MS);
		TRY(helper_dispatch(&runner->runner));
	}
	return NULL;
}

static struct error *run(struct runner *runner, const char *name, const char *text,
			 enum ending *ret)
{
	auto_free char *path = xasprintf("%s/%s", runner->folder, name);
	TRY(write_script(path, text));
	if (!runner->runner.pid)
		TRY(helper_start_module(&runner->runner, runner->options.python, "trials",
				       NULL));
	TRY(wait_for_runner(runner));
	json_decref(take(runner->ready));
	helper_reply(&runner->runner, json_pack("{s:o}", "path", json_text(path)));
	TRY(wait_for_runner(runner));
	const char *ending = field_string(runner->ready, "ending");
	*ret = strcmp(ending, "failed") == 0 ? ENDING_FAILED : ENDING_PASSED;
	if (strcmp(ending, "broke") == 0) {
		*ret = ENDING_BROKE;
		free(runner->breakage);
		runner->breakage = xstrdup(field_string(runner->ready, "why"));
	}
	return NULL;
}

static struct error *make_data(struct runner *runner, const struct excerpt *excerpt,
			       enum ending *ret)
{
	*ret = ENDING_PASSED;
	auto_free char *text = excerpt->real_data ? writer_data_script(excerpt) : NULL;
	if (!text || (runner->data_script && strcmp(text, runner->data_script) == 0))
		return NULL;
	free(take(runner->data_script));
	TRY(run(runner, "make_data.py", text, ret));
	if (*ret == ENDING_PASSED)
		runner->data_script = take(text);
	return NULL;
}

struct error *runner_try(struct runner *runner, const struct excerpt *excerpt,
			   enum ending *ret)
{
	TRY(make_data(runner, excerpt, ret));
	auto_free char *text = writer_script(excerpt, &(struct change){ 0 });
	return *ret == ENDING_PASSED ? run(runner, WRITER_SCRIPT, text, ret) : NULL;
}

struct error *runner_observe(struct runner *runner, const struct excerpt *excerpt,
			       const struct change *change, json_t **ret)
{
	enum ending ending;
	TRY(make_data(runner, excerpt, &ending));
	if (ending != ENDING_PASSED)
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
		struct pollfd fds[SESSION_FDS];
		int timeout = session_pollfds(session, fds);
		poll(fds, SESSION_FDS, timeout);
		session_dispatch(session);
	}
	struct error *err = NULL;
	if (interrupted || !session_report(session))
		err = error_format("%s", interrupted ? "interrupted" : session_trouble(session));
	else
		*ret = json_incref((json_t *)session_report(session));
	session_destroy(session);
	return err;
}

size_t count_findings(const json_t *report, const char *verdict)
{
	size_t count = 0;
	size_t i;
	json_t *finding;
	json_array_foreach (field(report, "findings"), i, finding)
		count += strcmp(field_string(finding, "verdict"), verdict) == 0;
	return count;
}
