// Runs the scripts that are written from a recipe, in a temporary folder. Its calls wait, and
// SIGINT, SIGTERM or SIGHUP makes them fail.
//
// It runs code from the capture.
#pragma once

#include "extract/writer.h"
#include "session/options.h"

enum ending {
	ENDING_FAILED, // at its assertion
	ENDING_PASSED,
	ENDING_BROKE, // anywhere else
};

struct workshop;

// Both are borrowed. The interpreter and the debugger come from `options`.
struct error *workshop_create(const struct recipe *recipe, const struct session_options *options,
			      struct workshop **ret);
void workshop_destroy(struct workshop *workshop);

// Runs an excerpt's script by itself, which is quick.
struct error *workshop_try(struct workshop *workshop, const struct excerpt *excerpt,
			   enum ending *ret);
// Why the latest script to break did so; or NULL.
const char *workshop_breakage(const struct workshop *workshop);
// Runs it in a new process, under diverge, and gives that run's report. The caller owns it.
struct error *workshop_observe(struct workshop *workshop, const struct excerpt *excerpt,
			       const struct change *change, json_t **ret);
// Where the latest script and its data lie.
const char *workshop_folder(const struct workshop *workshop);

// How many of a report's findings have a verdict.
size_t count_findings(const json_t *report, const char *verdict);
