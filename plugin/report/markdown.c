#include "report/markdown.h"

#include "report/advice.h"
#include "report/listing.h"
#include "report/outline.h"
#include "report/paragraphs.h"
#include "report/words.h"
#include "util/buffer.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
	MOST_LINES = 40,
	MOST_FINDINGS = 100,
};

// An underscore inside a word marks nothing. On GitHub, an address becomes a link, and "@name" and
// "#1" notify people, whatever is escaped; an invisible character between keeps them text.
static void put_text(FILE *out, const char *raw)
{
	auto_free char *text = text_printable(raw);
	const char *start = text + strspn(text, " ");
	const char *first = start + strspn(start, "0123456789");
	for (const char *at = start; *at; at++) {
		bool inside = at > start && isalnum((unsigned char)at[-1]) &&
			      isalnum((unsigned char)at[1]);
		bool starts_block = at == first && strchr(at == start ? "-+=" : ".)", *at) &&
				    !isdigit((unsigned char)at[1]);
		if (strchr("\\`*[]<>|~&$#!", *at) || (*at == '_' && !inside) || starts_block)
			fputc('\\', out);
		fputc(*at, out);
		if (*at == '@' || *at == '#' || strncmp(at, "://", 3) == 0 ||
		    strncasecmp(at, "ww.", 3) == 0)
			fputs("&#8203;", out);
	}
}

static void put_line(FILE *out, const char *markup, const char *text)
{
	fputs(markup, out);
	put_text(out, text);
	fputc('\n', out);
}

// The fence is longer than any run of backticks inside it.
static void put_code(FILE *out, const char *language, const char *code)
{
	size_t longest = 2;
	for (const char *at = code; (at = strchr(at, '`')); at += strspn(at, "`"))
		longest = MAX(longest, strspn(at, "`"));
	auto_free char *fence = memset(xcalloc(longest + 2, 1), '`', longest + 1);
	fprintf(out, "\n%s%s\n", fence, language);
	struct lines lines;
	lines_init(&lines, code);
	for (size_t i = 0; i < lines.count; i++) {
		auto_free char *line = text_printable(lines.items[i]);
		fprintf(out, "%s\n", line);
	}
	lines_deinit(&lines);
	fprintf(out, "%s\n", fence);
}

// Consumes `paragraphs`.
static void put_paragraphs(FILE *out, struct paragraphs paragraphs)
{
	bool in_list = false;
	foreach (paragraph, paragraphs) {
		bool is_item = strcmp(paragraph->label, PARAGRAPH_ITEM) == 0;
		auto_free char *text =
			xasprintf("%s%s", is_item ? "" : paragraph->label, paragraph->text);
		fputs(is_item && in_list ? "" : "\n", out);
		put_line(out, is_item ? "- " : "", text);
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
		put_line(out, "\n### Generated code\n\n", words);
		put_code(out, listing.kind == KERNEL_CPP ? "cpp" : "python", buffer_text(&code));
	}
	listing_deinit(&listing);
}

static void put_advice(FILE *out, const struct finding *finding)
{
	auto_lines struct lines advice = advice_for(finding);
	for (size_t i = 0; i < advice.count; i++) {
		fputs(i == 1 ? "\n### What to change\n\n" : "", out);
		put_line(out, i ? "- " : "\n### Why this is expected\n\n", advice.items[i]);
	}
}

static void put_repro(FILE *out, const struct report *report, const struct repro *repro,
		      size_t number)
{
	const struct run *run = &report->run;
	fputs("\n### Repro\n\n", out);
	if (!repro) {
		fputs("None has been extracted. `diverge extract ", out);
		if (report->processes.count)
			fprintf(out, "--process %lld ", (long long)report_process(report));
		fprintf(out, "--finding %zu CAPTURE FOLDER` adds one here.\n", number);
		return;
	}
	auto_free char *words = xasprintf(
		"This fails on PyTorch %s%s. %s", repro->torch, virtual_in_words(run),
		repro->real_data ? "It needs data.pt, which holds real tensors from the run."
				 : "Its inputs are seeded random numbers.");
	put_line(out, "", words);
	put_code(out, "python", repro->script);
}

static void put_workaround(FILE *out, const char *capture, size_t number)
{
	auto_arena struct arena *arena = arena_create(NULL);
	const struct workaround *workaround = remedy_load_workaround(capture, number, arena);
	if (!workaround)
		return;
	auto_free char *where = xasprintf("%s:", workaround->where);
	put_line(out, "\n### Workaround\n\n", where);
	put_code(out, "python", workaround->line);
	put_line(out, "\n", workaround->outcome);
}

static void put_finding(FILE *out, const char *capture, const struct report *report, size_t number,
			const struct repro *repro)
{
	const struct finding *finding = &report->findings.items[number - 1];
	auto_free char *culprit = finding->culprit ? place_in_words(finding->culprit) : NULL;
	auto_free char *title = xasprintf("%s%s%s", verdict_name(finding->verdict),
					  culprit ? " at " : "", culprit ? culprit : "");
	put_line(out, "\n## ", title);
	put_paragraphs(out, paragraphs_of_finding(report, finding));
	put_advice(out, finding);
	put_generated(out, capture, report, finding);
	if (repro || finding->verdict != VERDICT_CRASH)
		put_repro(out, report, repro, number);
	put_workaround(out, capture, number);
}

static void put_title(FILE *out, const struct report *report)
{
	auto_free char *title =
		xasprintf("torch.compile against eager in %s: %s", basename(report->run.script),
			  verdict_name(report->verdict));
	put_line(out, "# ", title);
}

static void put_ending(FILE *out, const struct report *report)
{
	const struct run *run = &report->run;
	const char *const versions[][2] = {
		{ "PyTorch", run->torch },
		{ "Python", run->python_version },
		{ "Triton", run->machine.triton },
		{ "C++ compiler", run->machine.compiler },
		{ "Processor", run->machine.processor },
		{ "GPU", run->machine.gpu },
		{ "diverge", run->diverge },
	};
	fputs("\n## The run\n", out);
	put_paragraphs(out, paragraphs_of_background(report));
	fputs("\n## Versions\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		auto_free char *line = xasprintf("%s: %s", versions[i][0], versions[i][1]);
		if (*versions[i][1])
			put_line(out, "- ", line);
	}
}

void markdown_print(FILE *out, const char *capture, const struct report *report)
{
	put_title(out, report);
	size_t count = report->findings.count;
	for (size_t number = 1; number <= MIN(count, MOST_FINDINGS); number++) {
		auto_arena struct arena *arena = arena_create(NULL);
		put_finding(out, capture, report, number,
			    remedy_load_repro(capture, number, arena));
	}
	if (count > MOST_FINDINGS)
		fprintf(out, "\nThe text report has %zu more findings.\n", count - MOST_FINDINGS);
	put_paragraphs(out, paragraphs_of_ending(report));
	put_ending(out, report);
}

void markdown_print_finding(FILE *out, const char *capture, const struct report *report,
			    size_t number, const struct repro *repro)
{
	put_title(out, report);
	put_finding(out, capture, report, number, repro);
	put_ending(out, report);
}
