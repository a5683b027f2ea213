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

static char *kernel_cell(const json_t *tensor)
{
	if (!tensor)
		return xstrdup("(not seen)");
	auto_free char *name = kernel_in_brief(field_string(tensor, "kernel"));
	bool is_output = strcmp(field_string(tensor, "kind"), "output") == 0;
	const char *nameless = is_output ? "(output)" : "(input)";
	return xasprintf("%s%s", *name ? name : nameless,
			 strcmp(field_string(tensor, "held"), "fused") == 0 ? " fused" : "");
}

static struct cells cells_of(const struct row *row, const json_t *report)
{
	const json_t *tensor = row->tensor;
	return (struct cells){ {
		[COLUMN_LINE] = line_in_words(row->place, report),
		[COLUMN_OP] = op_in_words(row->place),
		[COLUMN_KERNEL] = kernel_cell(tensor),
		[COLUMN_DIFF] = tensor ? error_in_words(field(tensor, "max_abs")) : xstrdup(""),
		[COLUMN_OWN] = tensor ? error_in_words(field(tensor, "own_error")) : xstrdup(""),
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

static void print_table(FILE *out, const json_t *report, const struct row *rows, size_t count)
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

static void print_call(FILE *out, const json_t *report, const struct outline_call *call)
{
	auto_free char *heading = call_heading(call);
	print_line(out, "%s", "");
	print_line(out, "%s", heading);
	if (call->n_rows)
		print_table(out, report, call->rows, call->n_rows);
}

// Consumes `paragraphs`.
static void print_paragraphs(FILE *out, json_t *paragraphs)
{
	size_t i;
	json_t *item;
	json_array_foreach (paragraphs, i, item)
		print_paragraph(out, field_string(item, "label"), "%s", field_string(item, "text"));
	json_decref(paragraphs);
}

void report_print_verdict(FILE *out, const json_t *report)
{
	print_paragraphs(out, paragraphs_of_verdict(report));
}

static void print_ranks(FILE *out, const json_t *report)
{
	size_t i;
	json_t *rank;
	json_array_foreach (field(report, "ranks"), i, rank) {
		auto_free char *culprit =
			field(rank, "culprit") ? place_in_words(field(rank, "culprit")) : NULL;
		print_line(out, "rank %lld: %s%s%s%s%s", (long long)field_integer(rank, "rank", 0),
			   field_string(rank, "verdict"), culprit ? " at " : "",
			   culprit ? culprit : "", field(rank, "trouble") ? "; " : "",
			   field_string(rank, "trouble"));
	}
	auto_buffer struct buffer seeds = { 0 };
	json_array_foreach (field(report, "ranks"), i, rank)
		buffer_printf(&seeds, "%s%lld", i ? "," : "",
			      (long long)field_integer(rank, "seed", 0));
	if (seeds.length)
		print_line(out, "To repeat the run: --seed %s", seeds.data);
	if (field(report, "ranks") && field(report, "culprit")) {
		auto_free char *culprit = place_in_words(field(report, "culprit"));
		auto_free char *call = call_in_words(field(report, "culprit"));
		print_paragraph(out, "", "The first is on rank %lld: %s, in %s.",
				(long long)field_integer(report, "rank", 0), culprit, call);
	}
}

void report_print_text(FILE *out, const json_t *report)
{
	auto_free char *rank =
		xasprintf("   rank %lld", (long long)field_integer(report, "rank", 0));
	print_line(out, "diverge: %s%s   PyTorch %s   seed %lld%s",
		   field_flag(report, "is_module") ? "-m " : "", field_string(report, "script"),
		   field(report, "torch") ? field_string(report, "torch") : "not imported",
		   (long long)field_integer(report, "seed", 0), field(report, "rank") ? rank : "");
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
