// Starts a rerun for the selected element.
#include "app.h"

#include "element.h"
#include "report/numbers.h"
#include "report/words.h"
#include "rerun/rerun.h"

#include <string.h>

void visit_deinit(struct visit *visit)
{
	rerun_destroy(visit->rerun);
	free(visit->subject);
	*visit = (struct visit){ .agreed = visit->agreed, .serial = visit->serial + 1 };
}

static void on_answer(struct app *app, const char *answer)
{
	app->visit.agreed = strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
	if (app->visit.agreed)
		visit_begin(app);
}

void visit_begin(struct app *app)
{
	struct selection *selection = &app->selection;
	const char *problem = selection_open(selection, app->capture);
	if (problem) {
		app_say(app, "cannot stop there: %s", problem);
		return;
	}
	const char *python = rerun_python(app->report, app->options->session->python);
	if (app->options->capture && !app->visit.agreed) {
		app_say(app,
			"This builds and runs code from the capture, with %s. Do so only if you "
			"trust it.",
			python ? python : "python3");
		prompt_open(&app->prompt, "run it? (y/n) ", "", on_answer);
		return;
	}
	const struct sides *sides = &selection->sides;
	struct rerun_target target = { app->capture, app->report, selection->tensor,
				       selection->element / sides->parts };
	struct rerun *rerun = NULL;
	if (!app_check(app, error_prefix(rerun_create(&target, python,
						      app->options->session->debugger, &rerun),
					 "cannot stop there")))
		return;
	visit_deinit(&app->visit);
	auto_free char *name = selection_in_words(selection, app->report);
	auto_free char *at = index_in_words(&sides->compiled, selection->element);
	app->visit.rerun = rerun;
	app->visit.subject = xasprintf("%s of %s", at, name);
	app->visit.dtype = sides->compiled.dtype;
	app->visit.compiled =
		(double)element_value(&sides->compiled, target.element * sides->parts);
	app->visit.eager = (double)element_value(&sides->eager, target.element * sides->parts);
	app_show(app, VIEW_KERNEL);
}
