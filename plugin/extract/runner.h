// Runs the scripts that are written from a recipe, in a temporary folder. Its calls wait, and
// SIGINT, SIGTERM or SIGHUP makes them fail.
//
// It runs code from the capture.
#pragma once

#include "extract/writer.h"
#include "process/options.h"

enum ending {
	ENDING_FAILED, // at its assertion
	ENDING_PASSED,
	ENDING_BROKE, // anywhere else
};

struct runner;

// Both are borrowed. The interpreter and the debugger come from `options`.
struct error *runner_create(const struct recipe *recipe, const struct session_options *options,
			      struct runner **ret);
void runner_destroy(struct runner *runner);

// Runs an excerpt's script by itself, which is quick.
struct error *runner_try(struct runner *runner, const struct excerpt *excerpt,
			   enum ending *ret);
// Why the latest script to break did so; or NULL.
const char *runner_breakage(const struct runner *runner);
// Runs it in a new process, under diverge, and gives that run's report. The caller owns it.
struct error *runner_observe(struct runner *runner, const struct excerpt *excerpt,
			       const struct change *change, json_t **ret);
// Where the latest script and its data lie.
const char *runner_folder(const struct runner *runner);

// How many of a report's findings have a verdict.
size_t count_findings(const json_t *report, const char *verdict);
