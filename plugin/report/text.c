#include "report/text.h"

#include "report/print.h"
#include "report/rows.h"
#include "util/buffer.h"
#include "util/text.h"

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
	struct buffer text[N_COLUMNS];
};

// cpp_fused_add_relu_3 becomes cpp_fused_3: the row already says which op it is.
static void write_kernel(struct buffer *cell, const json_t *tensor)
{
	const char *name = field_string(tensor, "kernel");
	const char *fused = strstr(name, "_fused_");
	if (fused)
		buffer_printf(cell, "%.*s_fused%s", (int)(fused - name), name, strrchr(name, '_'));
	else if (*name)
		buffer_printf(cell, "%.28s", name);
	else
		buffer_printf(cell, "%s",
			      strcmp(field_string(tensor, "kind"), "output") ? "(input)"
									     : "(output)");
	if (strcmp(field_string(tensor, "held"), "fused") == 0)
		buffer_printf(cell, " fused");
}

static void write_error(struct buffer *cell, const json_t *number)
{
	if (!json_is_number(number))
		buffer_printf(cell, "-");
	else
		buffer_printf(cell, "%.*g", 2, json_number_value(number));
}

static void add_note(struct buffer *cell, const char *note)
{
	buffer_printf(cell, "%s%s", cell->length ? "; " : "", note);
}

static void write_notes(struct buffer *cell, const struct row *row)
{
	static const struct {
		const char *key;
		const char *words;
	} mismatches[] = {
		{ "nan_mismatches", "NaNs differ" },
		{ "inf_mismatches", "infinities differ" },
		{ "zero_sign_mismatches", "signs of zeros differ" },
	};
	const json_t *tensor = row->tensor;
	if (row->role)
		add_note(cell, row->role);
	if (row->misread) {
		auto_free char *note = xasprintf("misreads %s", field_string(row->misread, "op"));
		add_note(cell, note);
	}
	if (field_flag(tensor, "misread")) {
		auto_free char *note =
			xasprintf("as %s reads it", field_string(field(tensor, "read_by"), "op"));
		add_note(cell, note);
	}
	for (size_t i = 0; i < ARRAY_SIZE(mismatches); i++)
		if (field_integer(tensor, mismatches[i].key, 0))
			add_note(cell, mismatches[i].words);
	if (field_integer(tensor, "seen", 0) < field_integer(tensor, "elements", 0))
		add_note(cell, "seen in part");
	if (json_is_false(field(tensor, "trusted")))
		add_note(cell, "a hint");
}

static void write_row(struct cells *cells, const struct row *row, const json_t *report)
{
	struct buffer *text = cells->text;
	const char *file = basename(field_string(row->place, "file"));
	if (*file && strcmp(file, basename(field_string(report, "script"))) != 0)
		buffer_printf(&text[COLUMN_LINE], "%s:", file);
	if (field(row->place, "line"))
		buffer_printf(&text[COLUMN_LINE], "%lld",
			      (long long)field_integer(row->place, "line", 0));
	const char *op = field_string(row->place, "op");
	const char *module = field_string(row->place, "module");
	buffer_printf(&text[COLUMN_OP], *module ? "%s [%s]" : "%s%s", *op ? op : "(output)",
		      module);
	write_notes(&text[COLUMN_NOTE], row);
	if (!row->tensor) {
		buffer_printf(&text[COLUMN_KERNEL], "(not seen)");
		return;
	}
	write_kernel(&text[COLUMN_KERNEL], row->tensor);
	write_error(&text[COLUMN_DIFF], field(row->tensor, "max_abs"));
	write_error(&text[COLUMN_OWN], field(row->tensor, "own_error"));
	int64_t out = field_integer(row->tensor, "out_of_tolerance", 0);
	if (out)
		buffer_printf(&text[COLUMN_OUT], "%s of %s", text_count(out).text,
			      text_count(field_integer(row->tensor, "seen", 0)).text);
}

static void print_cells(FILE *out, char mark, const struct cells *cells, const int *widths)
{
	auto_buffer struct buffer line = { 0 };
	for (int c = 0; c < N_COLUMNS; c++)
		buffer_printf(&line, "  %*s", columns[c].right ? widths[c] : -widths[c],
			      buffer_text(&cells->text[c]));
	print_line(out, " %c%s", mark, line.data);
}

static char row_mark(const struct row *row)
{
	if (row->first_divergence)
		return '>';
	return row->role && strcmp(row->role, "source") != 0 ? '*' : ' ';
}

static void print_table(FILE *out, const json_t *report, const struct row *rows, size_t count)
{
	auto_free struct cells *table = xcalloc(count + 1, sizeof(*table));
	int widths[N_COLUMNS] = { 0 };
	for (int c = 0; c < N_COLUMNS; c++)
		buffer_printf(&table[0].text[c], "%s", columns[c].title);
	for (size_t r = 0; r < count; r++)
		write_row(&table[r + 1], &rows[r], report);
	for (size_t r = 0; r <= count; r++)
		for (int c = 0; c < N_COLUMNS; c++)
			widths[c] = MAX(widths[c], (int)MIN(table[r].text[c].length, 60));
	for (size_t r = 0; r <= count; r++) {
		print_cells(out, (char)(r ? row_mark(&rows[r - 1]) : ' '), &table[r], widths);
		for (int c = 0; c < N_COLUMNS; c++)
			buffer_deinit(&table[r].text[c]);
	}
}

static const char *twin_in_words(const json_t *call)
{
	if (!field(call, "faithful"))
		return "not finished";
	if (!field_flag(call, "faithful"))
		return "twin not faithful";
	return field_integer(call, "twins", 0) ? "twin faithful" : "no twin";
}

static void print_call(FILE *out, const json_t *report, const json_t *call)
{
	size_t count;
	auto_free struct row *rows = rows_of_call(report, call, &count);
	size_t seen = 0;
	for (size_t r = 0; r < count; r++)
		seen += rows[r].tensor != NULL;
	auto_free char *which = call_in_words(call);
	int64_t launches = field_integer(call, "launches", 0);
	int64_t values = field_integer(call, "values", 0);
	print_line(out, "%s", "");
	print_line(out, "%s   %lld kernel%s   %s   %zu op%s, %zu seen   %lld value%s, %lld seen",
		   which, (long long)launches, text_plural(launches), twin_in_words(call), count,
		   text_plural((int64_t)count), seen, (long long)values, text_plural(values),
		   (long long)field_integer(call, "values_seen", 0));
	if (count)
		print_table(out, report, rows, count);
}

static const json_t *find_tensor(const json_t *report, const json_t *id)
{
	size_t i;
	json_t *tensor;
	json_array_foreach (field(report, "tensors"), i, tensor)
		if (json_equal(field(tensor, "id"), id))
			return tensor;
	return NULL;
}

static void print_first_divergence(FILE *out, const json_t *report)
{
	const json_t *place = field(report, "first_divergence");
	const json_t *tensor = find_tensor(report, field(place, "tensor"));
	if (!tensor)
		return;
	auto_free char *where = place_in_words(place);
	auto_free char *which = call_in_words(place);
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "%s, in %s.", where, which);
	if (field(place, "written_by")) {
		auto_free char *writer = place_in_words(field(place, "written_by"));
		buffer_printf(&words,
			      " The result of %s is right as written and wrong as %s reads it.",
			      writer, field_string(place, "op"));
	}
	if (field_integer(tensor, "out_of_tolerance", 0))
		buffer_printf(&words, " %s of %s elements are out of tolerance, from element %lld.",
			      text_count(field_integer(tensor, "out_of_tolerance", 0)).text,
			      text_count(field_integer(tensor, "seen", 0)).text,
			      (long long)field_integer(tensor, "first_out_of_tolerance", 0));
	if (field(tensor, "path"))
		buffer_printf(&words, " Both sides are in %s.", field_string(tensor, "path"));
	print_paragraph(out, "first divergence (>): ", "%s", words.data);
}

static void print_unchecked(FILE *out, const json_t *report)
{
	if (json_array_size(field(report, "unchecked")))
		print_line(out, "not checked:");
	size_t i;
	json_t *note;
	json_array_foreach (field(report, "unchecked"), i, note) {
		auto_free char *which = call_in_words(note);
		auto_free char *op = field(note, "op") ? place_in_words(note) : NULL;
		print_paragraph(out, "  - ", "%s%s%s%s%s: %s", which, *which ? ": " : "",
				field_string(note, "what"), op ? ", at " : "", op ? op : "",
				field_string(note, "why"));
	}
}

static void print_ending(FILE *out, const json_t *report)
{
	int64_t checked = field_integer(report, "calls_checked_at_outputs", 0);
	if (checked)
		print_line(out,
			   "%s later call%s checked at the outputs only, and no worse than before.",
			   text_count(checked).text, checked == 1 ? " was" : "s were");
	if (field_flag(report, "dump_limit_reached"))
		print_line(out, "Some tensors have statistics but no file, because of --max-dump.");
	if (field_integer(report, "script_status", 0))
		print_line(out, "The script exited with status %lld.",
			   (long long)field_integer(report, "script_status", 0));
	if (field(report, "script_signal"))
		print_line(out, "The script was killed by signal %lld.",
			   (long long)field_integer(report, "script_signal", 0));
}

static void print_verdict(FILE *out, const json_t *report)
{
	size_t i;
	json_t *finding;
	json_array_foreach (field(report, "findings"), i, finding) {
		auto_free char *label = xasprintf("%.20s: ", field_string(finding, "verdict"));
		print_paragraph(out, label, "%s", field_string(finding, "summary"));
		size_t e;
		json_t *line;
		json_array_foreach (field(finding, "evidence"), e, line)
			if (json_is_string(line))
				print_paragraph(out, "  - ", "%s", json_string_value(line));
	}
	bool found = json_array_size(field(report, "findings")) > 0;
	const char *label = found ? "incomplete: " : "unknown: ";
	if (field(report, "trouble"))
		print_paragraph(out, label, "%s", field_string(report, "trouble"));
	else if (!field_flag(report, "complete"))
		print_paragraph(out, label, "the run has not ended, or diverge was killed");
	else if (!found && strcmp(field_string(report, "verdict"), "none") == 0)
		print_line(out, "none: no op is at fault, and the results are within tolerance.");
	else if (!found)
		print_paragraph(out, label, "some results could not be compared with eager's");
}

void report_print_text(FILE *out, const json_t *report)
{
	print_line(out, "diverge: %s%s   PyTorch %s   seed %lld",
		   field_flag(report, "is_module") ? "-m " : "", field_string(report, "script"),
		   field(report, "torch") ? field_string(report, "torch") : "not imported",
		   (long long)field_integer(report, "seed", 0));
	size_t i;
	json_t *call;
	json_array_foreach (field(report, "calls"), i, call)
		print_call(out, report, call);
	print_line(out, "%s", "");
	print_unchecked(out, report);
	print_ending(out, report);
	print_first_divergence(out, report);
	print_verdict(out, report);
}
