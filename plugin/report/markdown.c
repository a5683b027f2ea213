#include "report/markdown.h"

#include "capture/settings.h"
#include "report/advice.h"
#include "report/backend_table.h"
#include "report/listing.h"
#include "report/markup.h"
#include "report/outline.h"
#include "report/paragraphs.h"
#include "report/words.h"
#include "util/buffer.h"

#include <string.h>
#include <sys/param.h>

enum {
	MOST_LINES = 40,
	MOST_FINDINGS = 100,
	MOST_REPEATS = 8,
};

// Consumes `paragraphs`.
static void put_paragraphs(FILE *out, struct paragraphs paragraphs)
{
	bool in_list = false;
	foreach (paragraph, paragraphs) {
		bool is_item = strcmp(paragraph->label, PARAGRAPH_ITEM) == 0;
		auto_free char *text =
			xasprintf("%s%s", is_item ? "" : paragraph->label, paragraph->text);
		fputs(is_item && in_list ? "" : "\n", out);
		markup_line(out, is_item ? "- " : "", text);
		in_list = is_item;
	}
	paragraphs_deinit(&paragraphs);
}

// A view has no line of its own: it is in the index of the op that reads through it.
static bool is_at_fault(const struct listing *listing, const struct finding *finding, size_t line)
{
	const struct wrong_read *read = finding->read;
	const struct place *places[] = { finding->culprit, read ? read->read_by : NULL,
					 read ? &read->place : NULL,
					 read ? read->written_by : NULL };
	int64_t op = listing->about[line - 1].op;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (places[i] && op >= 0 && op == places[i]->op_index)
			return true;
	return line == listing->call_line || (int64_t)line == finding->kernel_line;
}

static void put_generated(FILE *out, const char *capture, const struct report *report,
			  const struct finding *finding)
{
	struct listing listing;
	const struct tensor_record *tensor = report_tensor(report, finding->tensor);
	int64_t launch = finding->launch < 0 && tensor ? tensor->launch : finding->launch;
	auto_error struct error *err =
		listing_init(&listing, capture, report, finding->call, launch);
	auto_buffer struct buffer code = { 0 };
	size_t count = 0;
	for (size_t line = 1; !err && line <= listing.lines.count; line++) {
		const char *text = listing.lines.items[line - 1];
		if (is_at_fault(&listing, finding, line) && count++ < MOST_LINES)
			buffer_printf(&code, "%4zu  %s\n", line, text + strspn(text, " \t"));
	}
	if (count) {
		auto_free char *words = xasprintf("The lines of %s that belong to this%s:",
						  listing.call_line ? "the wrapper" : listing.name,
						  count > MOST_LINES ? ", as far as they fit" : "");
		markup_line(out, "\n### Generated code\n\n", words);
		markup_code(out, listing.kind == KERNEL_CPP ? "cpp" : "python", buffer_text(&code));
	}
	listing_deinit(&listing);
}

static void put_advice(FILE *out, const struct finding *finding)
{
	auto_lines struct lines advice = advice_for(finding);
	for (size_t i = 0; i < advice.count; i++) {
		fputs(i == 1 ? "\n### What to change\n\n" : "", out);
		markup_line(out, i ? "- " : "\n### Why this is expected\n\n", advice.items[i]);
	}
}

static void put_extract(FILE *out, const struct report *report, size_t number)
{
	fputs("diverge extract ", out);
	if (report->processes.count)
		fprintf(out, "--process %lld ", (long long)report_process(report));
	fprintf(out, "--finding %zu CAPTURE FOLDER", number);
}

static void put_backends(FILE *out, const struct report *report, const struct backends *backends,
			 size_t number)
{
	const struct finding *finding = &report->findings.items[number - 1];
	auto_error struct error *why_not = remedy_check_finding(finding);
	bool can_run = !why_not && remedy_find_recipe(report, finding);
	if (!backends && !can_run && !report_tensor(report, finding->tensor))
		return;
	fputs("\n### Backends and float64\n", out);
	if (backends) {
		backend_table_print(out, report, backends);
		return;
	}
	backend_table_print_known(out, report, finding);
	fputs("\nThe backends eager, aot_eager and aot_eager_decomp_partition have not been run, "
	      "nor"
	      " has emulate_precision_casts.",
	      out);
	if (can_run) {
		fputs(" This adds them here:\n\n```sh\n", out);
		put_extract(out, report, number);
		fputs("\n```", out);
	}
	fputc('\n', out);
}

static void put_repro(FILE *out, const struct report *report, const struct repro *repro,
		      size_t number)
{
	const struct run *run = &report->run;
	fputs("\n### Repro\n\n", out);
	if (!repro) {
		fputs("None has been extracted. `", out);
		put_extract(out, report, number);
		fputs("` adds one here.\n", out);
		return;
	}
	auto_free char *words = xasprintf(
		"This fails on PyTorch %s%s. %s", repro->torch, virtual_in_words(run),
		repro->real_data ? "It needs data.pt, which holds real tensors from the run."
				 : "Its inputs are seeded random numbers.");
	markup_line(out, "", words);
	markup_code(out, "python", repro->script);
}

static void put_workaround(FILE *out, const struct workaround *workaround)
{
	auto_free char *where = xasprintf("%s:", workaround->where);
	markup_line(out, "\n### Workaround\n\n", where);
	markup_code(out, "python", workaround->line);
	markup_line(out, "\n", workaround->outcome);
}

// Whether two findings differ only in their layer or their call.
static bool is_repeat(const struct finding *one, const struct finding *other)
{
	return one != other && one->verdict == other->verdict && one->fault == other->fault &&
	       one->stage == other->stage && one->culprit && other->culprit &&
	       one->culprit->line >= 0 && place_same_site(one->culprit, other->culprit) &&
	       place_is_gradient(one->culprit) == place_is_gradient(other->culprit);
}

static void put_repeats(FILE *out, const struct report *report, const struct finding *finding)
{
	size_t count = 0;
	foreach (other, report->findings) {
		if (!is_repeat(finding, other) || count++ >= MOST_REPEATS)
			continue;
		auto_free char *op = place_in_words(other->culprit);
		auto_free char *call = call_in_words(other->call);
		auto_free char *words = xasprintf("Finding %td: %s, in %s.",
						  other - report->findings.items + 1, op, call);
		markup_line(out,
			    count == 1 ? "\nThe same line has the same finding elsewhere:\n\n- "
				       : "- ",
			    words);
	}
	if (count > MOST_REPEATS)
		fprintf(out, "- And %zu more.\n", count - MOST_REPEATS);
}

static void put_finding(FILE *out, const char *capture, const struct report *report, size_t number,
			const struct remedies *remedies)
{
	const struct finding *finding = &report->findings.items[number - 1];
	auto_free char *culprit = finding->culprit ? place_in_words(finding->culprit) : NULL;
	auto_free char *title = xasprintf("%s%s%s", verdict_name(finding->verdict),
					  culprit ? " at " : "", culprit ? culprit : "");
	markup_line(out, "\n## ", title);
	put_paragraphs(out, paragraphs_of_finding(report, finding));
	put_repeats(out, report, finding);
	put_advice(out, finding);
	put_backends(out, report, remedies->backends, number);
	put_generated(out, capture, report, finding);
	if (remedies->repro || finding->verdict != VERDICT_CRASH)
		put_repro(out, report, remedies->repro, number);
	if (remedies->workaround)
		put_workaround(out, remedies->workaround);
}

static void put_title(FILE *out, const struct report *report)
{
	auto_free char *title =
		xasprintf("torch.compile against eager in %s: %s", basename(report->run.script),
			  verdict_name(report->verdict));
	markup_line(out, "# ", title);
}

static void put_settings(FILE *out, const char *capture, const struct report *report,
			 const struct finding *finding)
{
	auto_arena struct arena *arena = arena_create(NULL);
	struct texts settings = settings_load(capture, report, finding, arena);
	if (!settings.count)
		return;
	auto_buffer struct buffer lines = { 0 };
	foreach (setting, settings)
		buffer_printf(&lines, "%s\n", *setting);
	auto_free char *call = call_in_words(
		(struct call_key){ finding->call.graph, finding->call.number, PHASE_UNKNOWN });
	auto_free char *words = xasprintf(
		"The variables and settings of %s, where they are not the defaults:", call);
	markup_line(out, "\n", words);
	markup_code(out, "text", buffer_text(&lines));
}

// The settings are those of the call of `finding`, which may be NULL.
static void put_ending(FILE *out, const char *capture, const struct report *report,
		       const struct finding *finding)
{
	const struct run *run = &report->run;
	const char *const facts[][2] = {
		{ "PyTorch", run->torch },
		{ "Its build", run->machine.torch_build },
		{ "Python", run->python_version },
		{ "Triton", run->machine.triton },
		{ "C++ compiler", run->machine.compiler },
		{ "System", run->machine.system },
		{ "Processor", run->machine.processor },
		{ "GPU", run->machine.gpu },
		{ "diverge", run->diverge },
	};
	fputs("\n## The run\n", out);
	put_paragraphs(out, paragraphs_of_background(report));
	fputs("\n## Environment\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		auto_free char *line = xasprintf("%s: %s", facts[i][0], facts[i][1]);
		if (*facts[i][1])
			markup_line(out, "- ", line);
	}
	if (finding)
		put_settings(out, capture, report, finding);
}

// A repeat is only listed under the first of its kind, unless it has a remedy of its own.
static bool has_a_section(const struct report *report, size_t number,
			  const struct remedies *remedies)
{
	if (remedies->repro || remedies->backends || remedies->workaround)
		return true;
	for (size_t i = 0; i < number - 1; i++)
		if (is_repeat(&report->findings.items[i], &report->findings.items[number - 1]))
			return false;
	return true;
}

void markdown_print(FILE *out, const char *capture, const struct report *report)
{
	put_title(out, report);
	put_paragraphs(out, paragraphs_of_not_finite(report));
	size_t count = report->findings.count;
	size_t number = 0;
	for (size_t sections = 0; number < count && sections < MOST_FINDINGS;) {
		auto_arena struct arena *arena = arena_create(NULL);
		struct remedies remedies = remedy_load_all(capture, ++number, arena);
		if (has_a_section(report, number, &remedies)) {
			put_finding(out, capture, report, number, &remedies);
			sections++;
		}
	}
	if (count > number)
		fprintf(out, "\n`diverge report --full` has %zu more findings.\n", count - number);
	put_paragraphs(out, paragraphs_of_ending(report));
	put_ending(out, capture, report, list_at(report->findings, 0));
}

void markdown_print_finding(FILE *out, const char *capture, const struct report *report,
			    size_t number, const struct remedies *remedies)
{
	put_title(out, report);
	put_finding(out, capture, report, number, remedies);
	put_ending(out, capture, report, &report->findings.items[number - 1]);
}
