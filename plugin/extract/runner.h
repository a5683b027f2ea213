// Runs the scripts that are written from a recipe, in a temporary folder. Its calls wait, and
// SIGINT, SIGTERM or SIGHUP makes them fail.
//
// It runs code from the capture.
#pragma once

#include "extract/writer.h"
#include "process/options.h"

struct runner;

// Both are borrowed. The interpreter and the debugger come from `options`.
struct error *runner_create(const struct recipe *recipe, const struct session_options *options,
			    struct runner **ret);
void runner_destroy(struct runner *runner);

// Runs an excerpt's script by itself, which is quick. It has failed only if its assertion has.
struct error *runner_try(struct runner *runner, const struct excerpt *excerpt,
			 const struct change *change, enum script_ending *ret);
// Whether a Python expression is true under an excerpt's settings. One that raises is not.
struct error *runner_holds(struct runner *runner, const struct excerpt *excerpt,
			   const char *expression, bool *ret);
// Why the latest script to break did so; or NULL.
const char *runner_breakage(const struct runner *runner);
// Runs it in a new process, under diverge, and gives that run's report. The caller releases it.
struct error *runner_observe(struct runner *runner, const struct excerpt *excerpt,
			     const struct change *change, const struct report **ret);
// Where the latest script to be observed lies, with its data and any results that were kept.
const char *runner_folder(const struct runner *runner);

// How many of a report's findings have a verdict.
size_t count_findings(const struct report *report, enum verdict verdict);
