#include "report/markdown.h"

#include "capture/remedy.h"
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

// Consumes a list from report/paragraphs.h.
static void put_paragraphs(FILE *out, json_t *paragraphs)
{
	bool in_list = false;
	size_t i;
	json_t *item;
	json_array_foreach (paragraphs, i, item) {
		const char *label = field_string(item, "label");
		bool is_item = strcmp(label, PARAGRAPH_ITEM) == 0;
		auto_free char *text =
			xasprintf("%s%s", is_item ? "" : label, field_string(item, "text"));
		fputs(is_item && in_list ? "" : "\n", out);
		put_line(out, is_item ? "- " : "", text);
		in_list = is_item;
	}
	json_decref(paragraphs);
}

static const json_t *tensor_of(const json_t *report, const json_t *finding)
{
	size_t i;
	json_t *tensor;
	json_array_foreach (field(report, "tensors"), i, tensor)
		if (json_equal(field(tensor, "id"), field(finding, "tensor")))
			return tensor;
	return NULL;
}

// A view has no line of its own: it is in the index of the op that reads through it.
static bool is_at_fault(const struct listing *listing, const json_t *finding, size_t line)
{
	const json_t *read = field(finding, "read");
	const json_t *places[] = { field(finding, "culprit"), field(read, "read_by"), read,
				   field(read, "written_by") };
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (listing->about[line - 1].op == field_integer(places[i], "op_index", -2))
			return true;
	return line == listing->call_line ||
	       (int64_t)line == field_integer(finding, "kernel_line", 0);
}

static void put_generated(FILE *out, const char *capture, const json_t *report,
			  const json_t *finding)
{
	struct listing listing;
	const json_t *place = field(finding, "launch") ? finding : tensor_of(report, finding);
	auto_error struct error *err = listing_init(&listing, capture, report, place);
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
		put_code(out, strcmp(listing.kind, "cpp") == 0 ? "cpp" : "python",
			 buffer_text(&code));
	}
	listing_deinit(&listing);
}

static void put_advice(FILE *out, const json_t *finding)
{
	auto_json json_t *advice = advice_for(finding);
	size_t i;
	json_t *sentence;
	json_array_foreach (advice, i, sentence) {
		fputs(i == 1 ? "\n### What to change\n\n" : "", out);
		put_line(out, i ? "- " : "\n### Why this is expected\n\n",
			 json_string_value(sentence));
	}
}

static void put_repro(FILE *out, const json_t *repro, size_t number)
{
	fputs("\n### Repro\n\n", out);
	if (!repro) {
		fprintf(out,
			"None has been extracted. `diverge extract --finding %zu CAPTURE FOLDER` "
			"adds one"
			" here.\n",
			number);
		return;
	}
	auto_free char *words =
		xasprintf("This fails on PyTorch %s. %s", field_string(repro, "torch"),
			  field_flag(repro, "real_data")
				  ? "It needs data.pt, which holds real tensors from the run."
				  : "Its inputs are seeded random numbers.");
	put_line(out, "", words);
	put_code(out, "python", field_string(repro, "script"));
}

static void put_workaround(FILE *out, const char *capture, size_t number)
{
	auto_json json_t *workaround = remedy_load(capture, "workaround", number);
	if (!workaround)
		return;
	auto_free char *where = xasprintf("%s:", field_string(workaround, "where"));
	put_line(out, "\n### Workaround\n\n", where);
	put_code(out, "python", field_string(workaround, "line"));
	put_line(out, "\n", field_string(workaround, "outcome"));
}

static void put_finding(FILE *out, const char *capture, const json_t *report, size_t number,
			const json_t *repro)
{
	const json_t *finding = json_array_get(field(report, "findings"), number - 1);
	auto_free char *culprit =
		field(finding, "culprit") ? place_in_words(field(finding, "culprit")) : NULL;
	auto_free char *title = xasprintf("%s%s%s", field_string(finding, "verdict"),
					  culprit ? " at " : "", culprit ? culprit : "");
	put_line(out, "\n## ", title);
	put_paragraphs(out, paragraphs_of_finding(finding));
	put_advice(out, finding);
	put_generated(out, capture, report, finding);
	if (repro || strcmp(field_string(finding, "verdict"), "crash") != 0)
		put_repro(out, repro, number);
	put_workaround(out, capture, number);
}

static void put_title(FILE *out, const json_t *report)
{
	auto_free char *title = xasprintf("torch.compile against eager in %s: %s",
					  basename(field_string(report, "script")),
					  field_string(report, "verdict"));
	put_line(out, "# ", title);
}

static void put_ending(FILE *out, const json_t *report)
{
	static const char *const versions[][2] = {
		{ "PyTorch", "torch" },	      { "Python", "python_version" },
		{ "Triton", "triton" },	      { "C++ compiler", "compiler" },
		{ "Processor", "processor" }, { "GPU", "gpu" },
		{ "diverge", "diverge" },
	};
	fputs("\n## The run\n", out);
	put_paragraphs(out, paragraphs_of_background(report));
	fputs("\n## Versions\n\n", out);
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		auto_free char *line =
			xasprintf("%s: %s", versions[i][0], field_string(report, versions[i][1]));
		if (field(report, versions[i][1]))
			put_line(out, "- ", line);
	}
}

void markdown_print(FILE *out, const char *capture, const json_t *report)
{
	put_title(out, report);
	size_t count = json_array_size(field(report, "findings"));
	for (size_t number = 1; number <= MIN(count, MOST_FINDINGS); number++) {
		auto_json json_t *repro = remedy_load(capture, "repro", number);
		put_finding(out, capture, report, number, repro);
	}
	if (count > MOST_FINDINGS)
		fprintf(out, "\nThe text report has %zu more findings.\n", count - MOST_FINDINGS);
	put_paragraphs(out, paragraphs_of_ending(report));
	put_ending(out, report);
}

void markdown_print_finding(FILE *out, const char *capture, const json_t *report, size_t number,
			    const json_t *repro)
{
	put_title(out, report);
	put_finding(out, capture, report, number, repro);
	put_ending(out, report);
}
