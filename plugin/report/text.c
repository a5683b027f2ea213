#include "report/text.h"

#include "report/answer.h"
#include "report/fitting.h"
#include "report/print.h"
#include "report/tables.h"
#include "report/words.h"
#include "util/buffer.h"
#include "util/text.h"

#include <string.h>
#include <sys/param.h>

enum {
	// One of the 40 is left for a message about trouble.
	ANSWER_LINES = 39,
	BRIEF_LINES = 21,
	// A table of so many rows is kept whole, at the cost of some evidence.
	SMALL_TABLE = 16,
	// What a larger one is sure to get.
	FOLDED_TABLE = 7,
};

static void print_some(FILE *out, const struct paragraphs *list, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++)
		print_paragraph(out, list->items[i].label, "%s", list->items[i].text);
}

// Consumes `paragraphs`.
static void print_paragraphs(FILE *out, struct paragraphs paragraphs)
{
	print_some(out, &paragraphs, 0, paragraphs.count);
	paragraphs_deinit(&paragraphs);
}

static void print_title(FILE *out, const struct report *report)
{
	const struct run *run = &report->run;
	auto_free char *who = occasion_in_words(&NO_OCCASION, report);
	print_line(out, "diverge: %s%s   PyTorch %s%s   seed %lld   %s",
		   run->is_module ? "-m " : "", run->script,
		   *run->torch ? run->torch : "not imported",
		   run->virtual_gpu ? "   virtual GPU" : "", (long long)run->seed, who);
}

static bool has_recipe(const struct report *report, const struct finding *finding)
{
	foreach (recipe, report->recipes)
		if (recipe->graph == finding->call.graph && recipe->call == finding->call.number)
			return finding->fault != FAULT_CAPTURED;
	return false;
}

// The commands that are worth running next, each with a comment.
static struct lines next_commands(const struct report *report, const char *capture)
{
	auto_free char *folder = xasprintf("%s%s", *capture == '-' ? "./" : "", capture);
	auto_free char *quoted = text_for_shell(folder);
	int64_t process = report_process(report);
	bool is_other = report->processes.count &&
			process != processes_choose(report->processes, PROCESS_GRAVEST);
	auto_free char *target =
		is_other ? xasprintf("--process %lld %s", (long long)process, quoted)
			 : xstrdup(quoted);
	struct lines commands = { 0 };
	const struct finding *lead = answer_lead(report);
	bool is_fault = lead && lead->verdict <= VERDICT_MISCOMPILE;
	foreach (finding, report->findings)
		if (is_fault && finding->verdict <= VERDICT_MISCOMPILE &&
		    !has_recipe(report, lead) && has_recipe(report, finding))
			lead = finding;
	if (lead && has_recipe(report, lead) && (is_fault || lead->concern > CONCERN_NONE)) {
		size_t number = (size_t)(lead - report->findings.items) + 1;
		auto_free char *which =
			number > 1 ? xasprintf("--finding %zu ", number) : xstrdup("");
		*list_add(commands) = xasprintf(
			"diverge workaround %s%s   # a line that removes it", which, target);
		if (is_fault)
			*list_add(commands) = xasprintf(
				"diverge extract %s%s bug   # a repro and a report to file", which,
				target);
	} else if (is_fault && lead->fault != FAULT_REGISTRATION) {
		*list_add(commands) = xasprintf(
			"diverge report --format markdown %s   # a report to file", target);
	}
	if (report->calls.count)
		*list_add(commands) =
			xasprintf("diverge view %s   # the ops and their tensors", target);
	*list_add(commands) =
		xasprintf("diverge report --full %s   # every table and finding", target);
	return commands;
}

static int height_in_print(const struct paragraph *paragraph, int width)
{
	return print_height(width, paragraph->label, paragraph->text);
}

static int lines_of_tables(const struct outline *outline)
{
	size_t lines = 0;
	for (size_t i = 0; i < outline->n_calls; i++)
		lines += TABLE_FRAME + outline->calls[i].n_rows;
	return (int)MIN(lines, ANSWER_LINES + 1);
}

static void print_answer(FILE *out, const struct report *report, const char *capture,
			 const struct outline *outline, int most_lines)
{
	const struct outline_call *call = answer_call(report, outline);
	auto_lines struct lines commands = next_commands(report, capture);
	auto_paragraphs struct paragraphs words = answer_paragraphs(report, false);
	answer_add_checked(&words, report);

	// The title and two blank lines.
	int lines = most_lines - 3 - (int)commands.count;
	int table = call ? TABLE_FRAME +
				    (call->n_rows <= SMALL_TABLE ? (int)call->n_rows : FOLDED_TABLE)
			 : 0;
	struct room room = { lines - table, print_width(out), height_in_print };
	lines -= fitting_fit(&words, room);
	size_t checked = words.count - 1;
	while (strcmp(words.items[checked].label, ANSWER_CHECKED) != 0)
		checked--;

	print_title(out, report);
	print_line(out, "%s", "");
	print_some(out, &words, 0, checked);
	if (lines_of_tables(outline) <= lines)
		for (size_t i = 0; i < outline->n_calls; i++)
			tables_print_call(out, report, &outline->calls[i]);
	else if (call)
		tables_print_call_within(out, report, call, lines);
	print_line(out, "%s", "");
	print_some(out, &words, checked, words.count);
	for (size_t i = 0; i < commands.count; i++)
		print_line(out, "%-6s%s", i ? "" : "next:", commands.items[i]);
}

void report_print_answer(FILE *out, const struct report *report, const char *capture)
{
	struct outline outline;
	outline_init(&outline, report);
	print_answer(out, report, capture, &outline, ANSWER_LINES);
	outline_deinit(&outline);
}

void report_print_brief(FILE *out, const struct report *report, const char *capture)
{
	print_answer(out, report, capture, &(struct outline){ 0 }, BRIEF_LINES);
}

static void print_ranks(FILE *out, const struct report *report)
{
	auto_buffer struct buffer seeds = { 0 };
	auto_paragraphs struct paragraphs ranks = { 0 };
	foreach (rank, report->ranks) {
		paragraphs_add_rank(&ranks, 0, rank);
		buffer_printf(&seeds, "%s%lld", seeds.length ? "," : "",
			      (long long)MAX(rank->seed, 0));
	}
	foreach (rank, ranks)
		print_line(out, "%s", rank->text);
	if (seeds.length)
		print_line(out, "To repeat the run: --seed %s", seeds.data);
	if (report->ranks.count && report->culprit) {
		auto_free char *culprit = place_in_words(report->culprit);
		auto_free char *call = call_in_words(report->culprit->call);
		print_paragraph(out, "", "The first is on rank %lld: %s, in %s.",
				(long long)report->run.rank, culprit, call);
	}
}

void report_print_full(FILE *out, const struct report *report)
{
	print_title(out, report);
	struct outline outline;
	outline_init(&outline, report);
	for (size_t i = 0; i < outline.n_calls; i++)
		tables_print_call(out, report, &outline.calls[i]);
	outline_deinit(&outline);
	print_line(out, "%s", "");
	print_paragraphs(out, paragraphs_of_background(report));
	print_paragraphs(out, paragraphs_of_verdict(report));
	print_ranks(out, report);
}
