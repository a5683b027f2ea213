#include "extract/extract.h"

#include "capture/folder.h"
#include "capture/remedy.h"
#include "extract/backends.h"
#include "extract/reduce.h"
#include "report/markdown.h"
#include "report/print.h"
#include "report/words.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>

#define EXTRACT_REPORT "report.md"

struct error *extract_check_folder(const char *folder)
{
	bool empty = true;
	if (!folder_is_empty(folder, &empty) && errno != ENOENT)
		return error_errno("cannot write a repro to %s", folder);
	return empty ? NULL : error_format("%s is not empty; choose another folder", folder);
}

void extract_warn_unsaved(struct error *err)
{
	if (err)
		print_line(stderr, "diverge: %s; the Markdown report will lack it", err->message);
	error_destroy(err);
}

static char *why_unspelled(const struct node *node)
{
	return xasprintf("a script cannot hold the op %s: %s", node->name, node->unspelled);
}

char *extract_why_not(const struct extract_job *job)
{
	const struct recipe *recipe = job->recipe;
	size_t culprit = recipe_find(recipe, recipe->finding->culprit);
	bool is_listed = culprit < recipe->n_nodes;
	if (is_listed && *recipe->nodes[culprit].unspelled)
		return why_unspelled(&recipe->nodes[culprit]);
	if (is_listed && recipe->has_data && recipe->nodes[culprit].unbreakable)
		return xstrdup(
			"it does not show outside the branch, loop, region or score_mod that the"
			" op is in, and a script holds only the ops inside that");
	if (is_listed && recipe->has_data && recipe->finding->culprit->itself)
		return xstrdup(
			"it shows only where the op runs in a backward, and a script runs the op"
			" in a forward");
	for (size_t n = 0; n < recipe->n_nodes; n++)
		if (*recipe->nodes[n].unspelled)
			return why_unspelled(&recipe->nodes[n]);
	if (runner_breakage(job->runner))
		return xasprintf("written as a script, the call does not run: %s",
				 runner_breakage(job->runner));
	if (recipe->unspelled.count)
		return xasprintf(
			"a script cannot hold the setting %s, and the finding does not show"
			" without it",
			recipe->unspelled.items[0]);
	if (!recipe->has_data)
		return xstrdup(
			"it does not show on random inputs, and the real ones were not saved; run"
			" the script again with a larger --max-dump, and without --keep none");
	if (recipe->finding->stage == STAGE_CACHE)
		return xstrdup(
			"it comes from a stale kernel in Inductor's cache, and a fresh compile"
			" does not have it");
	bool first = recipe->finding->call.graph == 0 && recipe->finding->call.number == 1;
	return xasprintf(
		"the call does not show it when it is compiled by itself, on its real inputs."
		" It may need %s%sthe PyTorch that made the capture (%s)",
		first ? "" : "an earlier call or another graph, ",
		"something that the script patches, or ", recipe->report->run.torch);
}

static void say_trying(const char *verb, const struct excerpt *excerpt, const char *outcome)
{
	size_t ops = excerpt_count_ops(excerpt);
	size_t settings = 0;
	for (size_t s = 0; s < excerpt->recipe->n_settings; s++)
		settings += excerpt->settings[s];
	print_line(stderr, "%s %zu op%s, %zu setting%s, %s inputs: %s", verb, ops,
		   text_plural((int64_t)ops), settings, text_plural((int64_t)settings),
		   excerpt->real_data ? "real" : "random", outcome);
}

static struct error *test(void *context, const struct excerpt *excerpt, bool *ret)
{
	static const char *const words[] = { [SCRIPT_FAILED] = "fails",
					     [SCRIPT_PASSED] = "passes",
					     [SCRIPT_BROKE] = "does not run" };
	enum script_ending ending;
	TRY(runner_try(context, excerpt, &(struct change){ 0 }, &ending));
	say_trying("tried", excerpt, words[ending]);
	*ret = ending == SCRIPT_FAILED;
	return NULL;
}

// A script can fail for another reason than the finding's, as when it amplifies rounding.
static struct error *confirm(const struct extract_job *job, const struct excerpt *excerpt,
			     const struct report **ret)
{
	auto_report const struct report *report = NULL;
	TRY(runner_observe(job->runner, excerpt, &(struct change){ 0 }, &report));
	bool fails = report->run.script_status == 1;
	say_trying("examined", excerpt, fails ? verdict_name(report->verdict) : "passes");
	if (fails && count_findings(report, job->recipe->finding->verdict))
		*ret = take(report);
	return NULL;
}

static struct error *copy_out(const char *from_folder, int folder, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", from_folder, name);
	auto_close int from = open(path, O_RDONLY | O_CLOEXEC);
	auto_close int to = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t sent = from < 0 || to < 0 ? -1 : 1;
	while (sent > 0)
		sent = sendfile(to, from, NULL, 1 << 30);
	return sent < 0 ? error_errno("%s", name) : NULL;
}

static struct error *write_files(const struct extract_job *job, const struct excerpt *excerpt,
				 const struct remedies *remedies, const char *path)
{
	TRY(extract_check_folder(path));
	auto_close int folder =
		folder_make(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	if (folder < 0)
		return error_errno("its folder");
	TRY(copy_out(runner_folder(job->runner), folder, WRITER_SCRIPT));
	if (excerpt->real_data)
		TRY(copy_out(runner_folder(job->runner), folder, WRITER_DATA));
	FILE *file = folder_create_file(folder, EXTRACT_REPORT);
	if (file)
		markdown_print_finding(file, job->capture, job->recipe->report, job->finding,
				       remedies);
	return !file || fclose(file) != 0 ? error_errno(EXTRACT_REPORT) : NULL;
}

static struct error *measure(const struct extract_job *job, const struct excerpt *excerpt,
			     struct backends *ret)
{
	TRY(backends_measure(job->runner, excerpt, ret));
	if (ret->runs.count)
		extract_warn_unsaved(remedy_save_backends(job->capture, job->finding, ret));
	return NULL;
}

static struct error *deliver(const struct extract_job *job, const struct excerpt *excerpt,
			     const struct report *report, const char *folder)
{
	auto_excerpt struct excerpt whole;
	excerpt_init_whole(&whole, job->recipe);
	size_t ops = excerpt_count_ops(excerpt);
	auto_free char *script = writer_script(excerpt, &(struct change){ 0 });
	const struct repro repro = {
		.script = script,
		.ops = (int64_t)ops,
		.real_data = excerpt->real_data,
		.torch = report->run.torch,
	};
	struct backends backends = { .of_repro = true };
	TRY(measure(job, excerpt, &backends));
	struct remedies remedies = remedy_load_all(job->capture, job->finding, job->recipe->arena);
	remedies.repro = &repro;
	remedies.backends = backends.runs.count ? &backends : NULL;
	extract_warn_unsaved(remedy_save_repro(job->capture, job->finding, &repro));
	TRY(error_prefix(write_files(job, excerpt, &remedies, folder),
			 "cannot write the repro to %s", folder));
	print_paragraph(stdout, "",
			"%s/" WRITER_SCRIPT " has %zu of the graph's %zu op%s. It was run on"
			" PyTorch %s%s: its assertion fails, and its verdict is %s too.",
			folder, ops, excerpt_count_ops(&whole),
			text_plural((int64_t)excerpt_count_ops(&whole)), report->run.torch,
			virtual_in_words(&report->run),
			verdict_name(job->recipe->finding->verdict));
	if (excerpt->real_data)
		print_paragraph(
			stdout, "",
			"Random inputs do not show it, so %s/" WRITER_DATA " holds REAL DATA"
			" from your run, which may include weights. Think before you share it.",
			folder);
	else
		print_line(stdout,
			   "Its inputs are seeded random numbers; it holds none of your data.");
	print_line(stdout, "%s/" EXTRACT_REPORT " is ready to file.", folder);
	return NULL;
}

// The smallest first; then the first that failed; then the call as it was.
static struct error *choose(const struct extract_job *job, struct reduction *reduction,
			    const char *folder, bool *ret)
{
	auto_excerpt struct excerpt whole;
	excerpt_init_whole(&whole, job->recipe);
	const struct excerpt *choices[] = { &reduction->found[reduction->n_found - 1],
					    reduction->n_found > 1 ? reduction->found : NULL,
					    &whole };
	for (size_t i = 0; i < ARRAY_SIZE(choices) && !*ret; i++) {
		auto_report const struct report *report = NULL;
		if (choices[i])
			TRY(confirm(job, choices[i], &report));
		if (report)
			TRY(deliver(job, choices[i], report, folder));
		*ret = report != NULL;
	}
	if (*ret && reduction->gave_up)
		print_line(stdout, "The search ended after %zu tries; there may be a smaller one.",
			   reduction->n_tests);
	return NULL;
}

static struct error *do_without(const struct extract_job *job)
{
	auto_free char *why = extract_why_not(job);
	print_paragraph(stdout, "", "No repro was written: %s.", why);
	auto_excerpt struct excerpt whole;
	excerpt_init_whole(&whole, job->recipe);
	size_t culprit = recipe_find(job->recipe, job->recipe->finding->culprit);
	// Without that op, the figures would say nothing of the finding.
	if (culprit < job->recipe->n_nodes && !whole.ops[culprit])
		return NULL;
	struct backends backends = { .of_repro = false };
	TRY(measure(job, &whole, &backends));
	if (backends.runs.count)
		print_paragraph(stdout, "",
				"The whole call was run under each backend. diverge report --format"
				" markdown has the results.");
	return NULL;
}

struct error *extract_repro(const struct extract_job *job, const char *folder, bool *ret)
{
	*ret = false;
	struct reduction reduction = { .test = test, .context = job->runner };
	struct error *err = reduction_run(&reduction, job->recipe);
	if (!err && reduction.n_found)
		err = choose(job, &reduction, folder, ret);
	reduction_deinit(&reduction);
	return err || *ret ? err : do_without(job);
}
