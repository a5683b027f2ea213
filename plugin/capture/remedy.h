// What `diverge extract` and `diverge workaround` established about a finding. It is kept in the
// capture, so that a report can show it without running anything.
#pragma once

#include "model/report.h"

struct repro {
	const char *script;
	int64_t ops;
	bool real_data;	   // it needs data.pt
	const char *torch; // the version that it was run on
};

struct workaround {
	const char *where; // the line goes, in words
	const char *line;
	const char *outcome;
};

// What became of a script's assertion.
enum backend_outcome {
	OUTCOME_BREAKS, // the script did not reach it
	OUTCOME_PASSES,
	OUTCOME_FAILS,
};

// A distance is over all the results, and is NULL where it could not be measured.
struct backend_run {
	const char *backend;
	const char *setting; // of Inductor's, beside the script's own
	enum backend_outcome outcome;
	const struct float64_error *from_eager;
	const struct float64_error *from_float64;
};

// One script, run under each backend.
struct backends {
	bool of_repro;	// otherwise it is the whole saved call
	bool gradients; // its results are
	const char *torch;
	const char *no_float64; // why it was not run in float64
	const struct float64_error *eager_from_float64;
	LIST(struct backend_run) runs;
};

// Any may be NULL.
struct remedies {
	const struct repro *repro;
	const struct backends *backends;
	const struct workaround *workaround;
};

extern const struct type backend_outcome_type;

// Fails, saying why, for a kind of finding that those commands cannot run again.
struct error *remedy_check_finding(const struct finding *finding);
// That of the finding's call; or NULL.
const struct saved_recipe *remedy_find_recipe(const struct report *report,
					      const struct finding *finding);

// `finding` counts from 1.
struct error *remedy_save_backends(const char *capture, size_t finding,
				   const struct backends *backends);
struct error *remedy_save_repro(const char *capture, size_t finding, const struct repro *repro);
struct error *remedy_save_workaround(const char *capture, size_t finding,
				     const struct workaround *workaround);
// They live in `arena`.
struct remedies remedy_load_all(const char *capture, size_t finding, struct arena *arena);
// Takes over a descriptor of their folder. Other files in it stay.
void remedy_remove_all(int folder);
