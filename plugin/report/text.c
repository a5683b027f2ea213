#include "report/text.h"

#include "report/paragraphs.h"
#include "report/print.h"
#include "report/words.h"
#include "util/buffer.h"

#include <string.h>
#include <sys/param.h>

enum column {
	COLUMN_LINE,
	COLUMN_OP,
	COLUMN_KERNEL,
	COLUMN_DIFF,
	COLUMN_OWN,
	COLUMN_OUT,
	COLUMN_NOTE,
	N_COLUMNS,
};

static const struct {
	const char *title;
	bool right;
} columns[N_COLUMNS] = {
	[COLUMN_LINE] = { "line", true },      [COLUMN_OP] = { "op", false },
	[COLUMN_KERNEL] = { "kernel", false }, [COLUMN_DIFF] = { "max |diff|", true },
	[COLUMN_OWN] = { "own error", true },  [COLUMN_OUT] = { "out of tolerance", true },
	[COLUMN_NOTE] = { "", false },
};

struct cells {
	char *text[N_COLUMNS];
};

static char *kernel_cell(const struct tensor_record *tensor)
{
	if (!tensor)
		return xstrdup("(not seen)");
	auto_free char *name = kernel_in_brief(tensor->kernel);
	bool is_output = tensor->kind == TENSOR_OUTPUT;
	if (!*name && tensor->held == HELD_FUSED)
		return xstrdup("(constant)");
	const char *nameless = is_output ? "(output)" : "(input)";
	return xasprintf("%s%s", *name ? name : nameless,
			 tensor->held == HELD_FUSED ? " fused" : "");
}

static struct cells cells_of(const struct row *row, const struct report *report)
{
	const struct tensor_record *tensor = row->tensor;
	return (struct cells){ {
		[COLUMN_LINE] = line_in_words(row->place, report),
		[COLUMN_OP] = op_in_words(row->place),
		[COLUMN_KERNEL] = kernel_cell(tensor),
		[COLUMN_DIFF] = tensor ? error_in_words(tensor->max_abs) : xstrdup(""),
		[COLUMN_OWN] = tensor ? error_in_words(tensor->own_error) : xstrdup(""),
		[COLUMN_OUT] = wrong_in_words(tensor),
		[COLUMN_NOTE] = notes_in_words(row),
	} };
}

static void print_cells(FILE *out, char mark, const struct cells *cells, const int *widths)
{
	auto_buffer struct buffer line = { 0 };
	for (int c = 0; c < N_COLUMNS; c++)
		buffer_printf(&line, "  %*s", columns[c].right ? widths[c] : -widths[c],
			      cells->text[c]);
	print_line(out, " %c%s", mark, line.data);
}

static void print_table(FILE *out, const struct report *report, const struct row *rows,
			size_t count)
{
	auto_free struct cells *table = xcalloc(count + 1, sizeof(*table));
	int widths[N_COLUMNS] = { 0 };
	for (int c = 0; c < N_COLUMNS; c++)
		table[0].text[c] = xstrdup(columns[c].title);
	for (size_t r = 0; r < count; r++)
		table[r + 1] = cells_of(&rows[r], report);
	for (size_t r = 0; r <= count; r++)
		for (int c = 0; c < N_COLUMNS; c++)
			widths[c] = MAX(widths[c], (int)strnlen(table[r].text[c], 60));
	for (size_t r = 0; r <= count; r++) {
		print_cells(out, (char)(r ? row_mark(&rows[r - 1]) : ' '), &table[r], widths);
		for (int c = 0; c < N_COLUMNS; c++)
			free(table[r].text[c]);
	}
}

static void print_call(FILE *out, const struct report *report, const struct outline_call *call)
{
	auto_free char *heading = call_heading(call);
	print_line(out, "%s", "");
	print_line(out, "%s", heading);
	if (call->n_rows)
		print_table(out, report, call->rows, call->n_rows);
}

// Consumes `paragraphs`.
static void print_paragraphs(FILE *out, struct paragraphs paragraphs)
{
	foreach (paragraph, paragraphs)
		print_paragraph(out, paragraph->label, "%s", paragraph->text);
	paragraphs_deinit(&paragraphs);
}

void report_print_verdict(FILE *out, const struct report *report)
{
	print_paragraphs(out, paragraphs_of_verdict(report));
}

static void print_ranks(FILE *out, const struct report *report)
{
	auto_buffer struct buffer seeds = { 0 };
	foreach (rank, report->ranks) {
		auto_free char *culprit = rank->culprit ? place_in_words(rank->culprit) : NULL;
		print_line(out, "rank %lld: %s%s%s%s%s", (long long)rank->rank,
			   verdict_name(rank->verdict), culprit ? " at " : "",
			   culprit ? culprit : "", *rank->trouble ? "; " : "", rank->trouble);
		buffer_printf(&seeds, "%s%lld", seeds.length ? "," : "",
			      (long long)MAX(rank->seed, 0));
	}
	if (seeds.length)
		print_line(out, "To repeat the run: --seed %s", seeds.data);
	if (report->ranks.count && report->culprit) {
		auto_free char *culprit = place_in_words(report->culprit);
		auto_free char *call = call_in_words(report->culprit->call);
		print_paragraph(out, "", "The first is on rank %lld: %s, in %s.",
				(long long)report->run.rank, culprit, call);
	}
}

void report_print_text(FILE *out, const struct report *report)
{
	const struct run *run = &report->run;
	auto_free char *process = report_process_in_words(report);
	auto_free char *rank = xasprintf("rank %lld", (long long)run->rank);
	const char *who = report_process(report) != PROCESS_SCRIPT ? process
			  : run->rank >= 0			   ? rank
								   : "";
	print_line(out, "diverge: %s%s   PyTorch %s%s   seed %lld   %s",
		   run->is_module ? "-m " : "", run->script,
		   *run->torch ? run->torch : "not imported",
		   run->virtual_gpu ? "   virtual GPU" : "", (long long)run->seed, who);
	struct outline outline;
	outline_init(&outline, report);
	for (size_t i = 0; i < outline.n_calls; i++)
		print_call(out, report, &outline.calls[i]);
	outline_deinit(&outline);
	print_line(out, "%s", "");
	print_paragraphs(out, paragraphs_of_background(report));
	report_print_verdict(out, report);
	print_ranks(out, report);
}
