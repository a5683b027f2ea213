// Runs the whole saved call again with each change that suits its finding, the narrowest first.
#include "extract/extract.h"

#include "capture/remedy.h"
#include "extract/breaks.h"
#include "extract/switches.h"
#include "report/print.h"
#include "report/words.h"
#include "util/buffer.h"
#include "util/text.h"

#include <string.h>

struct search {
	const struct extract_job *job;
	const struct recipe *recipe;
	const struct excerpt *whole;
	const struct report *before; // of the call as it was
	const bool *repeats;	     // the culprit's node, and those of the same line
	bool found;
};

// Whether the finding is still there, for its own op or for that op in another layer.
static bool is_repeated(const struct search *search, const struct change *change,
			const struct report *after)
{
	auto_free int64_t *lines = writer_lines(search->whole, change);
	foreach (finding, after->findings) {
		if (finding->verdict != search->recipe->finding->verdict || !finding->culprit)
			continue;
		for (size_t n = 0; n < search->recipe->n_nodes; n++)
			if (search->repeats[n] && lines[n] == finding->culprit->line)
				return true;
	}
	return false;
}

// A graph break hides from diverge what one graph hands to the next, so after one, outputs must
// agree unless the finding was about a single op.
static bool is_removed(const struct search *search, const struct change *change,
		       const struct report *after)
{
	static const enum verdict grave[] = { VERDICT_CRASH, VERDICT_MISCOMPILE, VERDICT_UNKNOWN };
	enum verdict verdict = search->recipe->finding->verdict;
	if (*after->run.trouble || after->verdict == VERDICT_UNKNOWN ||
	    count_findings(after, verdict) >= count_findings(search->before, verdict) ||
	    is_repeated(search, change, after))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(grave); i++)
		if (count_findings(after, grave[i]) > count_findings(search->before, grave[i]))
			return false;
	if (after->run.script_status == 0)
		return true;
	// Some other finding must account for the failure.
	return after->findings.count && (!change->eager || verdict == VERDICT_MISCOMPILE);
}

static void recommend(const struct search *search, const char *where, const char *line,
		      const struct report *after)
{
	size_t repeats = recipe_count_ops(search->recipe, search->repeats);
	bool agrees = after->run.script_status == 0;
	auto_buffer struct buffer outcome = { 0 };
	buffer_printf(&outcome, "On PyTorch %s%s, with %s inputs, the finding was gone",
		      after->run.torch, virtual_in_words(&after->run),
		      search->whole->real_data ? "the call's own" : "random");
	if (repeats > 1)
		buffer_printf(&outcome, " in each of the %zu places where its line runs", repeats);
	buffer_printf(&outcome, ", and %s%s.",
		      agrees ? "the outputs were within tolerance" : "the verdict was ",
		      agrees ? "" : verdict_name(after->verdict));
	print_paragraph(stdout, "", "%s:", where);
	print_line(stdout, "%s", "");
	print_line(stdout, "    %s", line);
	print_line(stdout, "%s", "");
	print_paragraph(stdout, "", "%s", outcome.data);
	const struct workaround workaround = { where, line, outcome.data };
	extract_warn_unsaved(
		remedy_save_workaround(search->job->capture, search->job->finding, &workaround));
}

static struct error *try_change(struct search *search, const struct change *change,
				const char *where, const char *line)
{
	struct runner *runner = search->job->runner;
	auto_report const struct report *after = NULL;
	TRY(runner_observe(runner, search->whole, change, &after));
	search->found = is_removed(search, change, after);
	// A script that stops before its assertion loses findings too.
	if (search->found && after->run.script_status != 0) {
		enum script_ending ending;
		TRY(runner_try(runner, search->whole, change, &ending));
		search->found = ending != SCRIPT_BROKE;
	}
	print_line(stderr, "tried %s: %s", change->line ? change->line : line,
		   search->found ? "it helps" : "no help");
	if (search->found)
		recommend(search, where, line, after);
	return NULL;
}

// One that this PyTorch lacks, or that the call already had, is passed over in silence.
static struct error *try_switch(struct search *search, const struct switch_setting *setting)
{
	bool is_new = true;
	if (strncmp(setting->name, INDUCTOR_CONFIG, strlen(INDUCTOR_CONFIG)) == 0) {
		auto_free char *differs = xasprintf("%s != %s", setting->name, setting->value);
		TRY(runner_holds(search->job->runner, search->whole, differs, &is_new));
	}
	if (!is_new)
		return NULL;
	auto_free char *statement = xasprintf("%s = %s", setting->name, setting->value);
	auto_free char *line = xasprintf("import torch._inductor.config; %s", statement);
	return try_change(search, &(struct change){ .line = statement },
			  "Put this before the first compiled call", line);
}

static struct error *try_switches(struct search *search, struct switches switches, bool early)
{
	foreach (setting, switches)
		if (!search->found && setting->early == early)
			TRY(try_switch(search, setting));
	return NULL;
}

static const char *proviso(const struct recipe *recipe)
{
	if (!recipe->fullgraph)
		return " It cannot work under fullgraph=True, or in an exported program.";
	return *recipe->fullgraph
		       ? " Your torch.compile has fullgraph=True, which forbids that: take it out."
		       : "";
}

static char *break_in_words(const struct search *search, const struct graph_break *one)
{
	auto_free char *op = place_in_words(one->place);
	if (!one->module)
		return xasprintf(
			"Leave %s to eager, which breaks the graph there.%s%s The names are"
			" Dynamo's",
			op, proviso(search->recipe),
			one->in_library ? " That op is in a library's code." : "");
	auto_free char *name = text_printable(one->module->name);
	return xasprintf(
		"Leave each module of the class %s uncompiled, and with it %s. That leaves"
		" %zu of the graph's %zu ops to eager, and breaks the graph at each such"
		" module.%s Put this after the model is built and before the first compiled"
		" call%s",
		name, op, one->ops, excerpt_count_ops(search->whole), proviso(search->recipe),
		one->module->needs_model ? ", with your own name for model" : "");
}

static struct error *try_breaks(struct search *search)
{
	struct graph_breaks breaks = breaks_for(search->whole);
	foreach (one, breaks) {
		auto_free char *where = break_in_words(search, one);
		if (!search->found)
			TRY(try_change(search, &(struct change){ .eager = one->nodes }, where,
				       one->line));
	}
	return NULL;
}

// Where the script forbids a graph break, any switch is better.
static struct error *try_all(struct search *search, struct switches switches)
{
	bool forbids = search->recipe->fullgraph && *search->recipe->fullgraph;
	TRY(try_switches(search, switches, true));
	if (!forbids)
		TRY(try_breaks(search));
	TRY(try_switches(search, switches, false));
	return forbids ? try_breaks(search) : NULL;
}

struct error *extract_workaround(const struct extract_job *job, bool *ret)
{
	const struct recipe *recipe = job->recipe;
	auto_excerpt struct excerpt whole;
	excerpt_init_whole(&whole, recipe);
	auto_report const struct report *before = NULL;
	TRY(runner_observe(job->runner, &whole, &(struct change){ 0 }, &before));
	print_line(stderr, "tried the call as it was: %s", verdict_name(before->verdict));
	*ret = false;
	if (!count_findings(before, recipe->finding->verdict)) {
		auto_free char *why = extract_why_not(job);
		print_paragraph(stdout, "", "No workaround can be tried: %s.", why);
		return NULL;
	}
	auto_free bool *repeats = recipe_repeats(recipe, recipe->finding->culprit);
	struct search search = { job, recipe, &whole, before, repeats, false };
	struct switches switches = switches_for(recipe);
	struct error *err = try_all(&search, switches);
	free(switches.items);
	*ret = search.found;
	if (!err && !*ret)
		print_line(stdout,
			   "No workaround was found: nothing that was tried removes the finding.");
	return err;
}
