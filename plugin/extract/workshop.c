#include "extract/workshop.h"

#include "rerun/rerun.h"
#include "session/child.h"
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

struct workshop {
	const struct recipe *recipe;
	struct session_options options;
	struct sigaction before[ARRAY_SIZE(signals)];
	char *folder;
	struct child runner;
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
	struct workshop *workshop = context;
	const struct recipe *recipe = workshop->recipe;
	json_t *environment = field(recipe->contents, "environment");
	if (strcmp(event, "ready") == 0)
		workshop->ready = json_incref(message);
	else
		child_reply(&workshop->runner,
			    json_pack("{s:s, s:O, s:o}", "do", "rerun", "files", recipe->files,
				      "environment",
				      environment ? json_incref(environment) : json_object()));
	return NULL;
}

struct error *workshop_create(const struct recipe *recipe, const struct session_options *options,
			      struct workshop **ret)
{
	struct workshop *workshop = xcalloc(1, sizeof(*workshop));
	workshop->recipe = recipe;
	workshop->options = (struct session_options){
		.python = rerun_python(recipe->report, options->python),
		.debugger = options->debugger,
		.capture.keep = IMPORTANCE_NEVER,
		.rtol = -1,
		.atol = -1,
		.taps = TAPS_AUTO,
		.own_terminal = true,
	};
	workshop->runner = (struct child){ .on_message = on_message, .context = workshop };
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (sigaction(signals[i], NULL, &workshop->before[i]) == 0 &&
		    workshop->before[i].sa_handler != SIG_IGN)
			signal(signals[i], on_signal);
	struct error *err = scratch_make("extract", &workshop->folder);
	if (err)
		workshop_destroy(workshop);
	else
		*ret = workshop;
	return err;
}

void workshop_destroy(struct workshop *workshop)
{
	if (!workshop)
		return;
	child_kill(&workshop->runner);
	child_reap(&workshop->runner);
	scratch_remove(workshop->folder);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &workshop->before[i], NULL);
	json_decref(workshop->ready);
	free(workshop->folder);
	free(workshop->data_script);
	free(workshop->breakage);
	free(workshop);
}

const char *workshop_folder(const struct workshop *workshop)
{
	return workshop->folder;
}

const char *workshop_breakage(const struct workshop *workshop)
{
	return workshop->breakage;
}

static struct error *write_script(const char *path, const char *text)
{
	FILE *file = fopen(path, "we");
	bool written = file && fputs(text, file) != EOF;
	return (file && fclose(file) != 0) || !written ? error_errno("cannot write %s", path)
						       : NULL;
}

static struct error *wait_for_runner(struct workshop *workshop)
{
	while (!workshop->ready) {
		if (interrupted)
			return error_format("interrupted");
		if (!child_is_listening(&workshop->runner))
			return error_format("the interpreter ended early; is it Python?");
		struct pollfd fd = child_pollfd(&workshop->runner);
		poll(&fd, 1, TICK_MS);
		TRY(child_dispatch(&workshop->runner));
	}
	return NULL;
}

static struct error *run(struct workshop *workshop, const char *name, const char *text,
			 enum ending *ret)
{
	auto_free char *path = xasprintf("%s/%s", workshop->folder, name);
	TRY(write_script(path, text));
	if (!workshop->runner.pid)
		TRY(child_start_module(&workshop->runner, workshop->options.python, "fork_server",
				       NULL));
	TRY(wait_for_runner(workshop));
	json_decref(take(workshop->ready));
	child_reply(&workshop->runner, json_pack("{s:o}", "path", json_text(path)));
	TRY(wait_for_runner(workshop));
	const char *ending = field_string(workshop->ready, "ending");
	*ret = strcmp(ending, "failed") == 0 ? ENDING_FAILED : ENDING_PASSED;
	if (strcmp(ending, "broke") == 0) {
		*ret = ENDING_BROKE;
		free(workshop->breakage);
		workshop->breakage = xstrdup(field_string(workshop->ready, "why"));
	}
	return NULL;
}

static struct error *make_data(struct workshop *workshop, const struct excerpt *excerpt,
			       enum ending *ret)
{
	*ret = ENDING_PASSED;
	auto_free char *text = excerpt->real_data ? writer_data_script(excerpt) : NULL;
	if (!text || (workshop->data_script && strcmp(text, workshop->data_script) == 0))
		return NULL;
	free(take(workshop->data_script));
	TRY(run(workshop, "make_data.py", text, ret));
	if (*ret == ENDING_PASSED)
		workshop->data_script = take(text);
	return NULL;
}

struct error *workshop_try(struct workshop *workshop, const struct excerpt *excerpt,
			   enum ending *ret)
{
	TRY(make_data(workshop, excerpt, ret));
	auto_free char *text = writer_script(excerpt, &(struct change){ 0 });
	return *ret == ENDING_PASSED ? run(workshop, WRITER_SCRIPT, text, ret) : NULL;
}

struct error *workshop_observe(struct workshop *workshop, const struct excerpt *excerpt,
			       const struct change *change, json_t **ret)
{
	enum ending ending;
	TRY(make_data(workshop, excerpt, &ending));
	if (ending != ENDING_PASSED)
		return error_format("its inputs cannot be made again: %s", workshop->breakage);
	auto_free char *text = writer_script(excerpt, change);
	auto_free char *path = xasprintf("%s/" WRITER_SCRIPT, workshop->folder);
	auto_free char *capture = xasprintf("%s/capture", workshop->folder);
	TRY(write_script(path, text));
	struct session_options options = workshop->options;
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
