// Starts a rerun for the selected element.
#include "app.h"

#include "element.h"
#include "report/numbers.h"
#include "report/words.h"
#include "rerun/rerun.h"

void visit_deinit(struct visit *visit)
{
	rerun_destroy(visit->rerun);
	free(visit->subject);
	*visit = (struct visit){ .serial = visit->serial + 1 };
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
	if (!app_may_run_code(app, visit_begin))
		return;
	const struct sides *sides = &selection->sides;
	struct rerun_target target = { app->capture, app->report, selection->tensor,
				       selection->element / sides->parts };
	struct rerun *rerun = NULL;
	if (!app_check(app, error_prefix(rerun_create(&target, python,
						      app->options->session->debugger, &rerun),
					 "cannot stop there")))
		return;
	visit_deinit(&app->visit);
	auto_free char *name = selection_in_words(selection);
	auto_free char *at = index_in_words(&sides->compiled, selection->element);
	app->visit.rerun = rerun;
	app->visit.subject = xasprintf("%s of %s", at, name);
	app->visit.dtype = sides->compiled.dtype;
	app->visit.compiled =
		(double)element_value(&sides->compiled, target.element * sides->parts);
	app->visit.eager = (double)element_value(&sides->eager, target.element * sides->parts);
	app_show(app, VIEW_KERNEL);
}
