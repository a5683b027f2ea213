#include "table.h"

#include "report/words.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
	INDENT = 5, // the mark and the fold
	ERROR_WIDTH = 10,
	NOTES_WIDTH = 24,
	WIDE = 110,
};

// 0 if it is not known.
static double difference_of(const struct tensor_record *tensor)
{
	return tensor ? fmax(tensor->max_abs, 0) : 0;
}

void table_measure(struct table *table, const struct report *report, const struct outline *outline)
{
	*table = (struct table){ report, .line_width = 4, .op_width = 18, .least = INFINITY };
	for (size_t c = 0; c < outline->n_calls; c++) {
		for (size_t r = 0; r < outline->calls[c].n_rows; r++) {
			const struct row *row = &outline->calls[c].rows[r];
			auto_free char *line = line_in_words(row->place, report);
			auto_free char *op = op_in_words(row->place);
			table->line_width = MAX(table->line_width, (int)strnlen(line, 24));
			table->op_width = MAX(table->op_width, (int)strnlen(op, 48));
			double difference = difference_of(row_evidence(row));
			table->least =
				difference > 0 ? fmin(table->least, difference) : table->least;
			table->most = fmax(table->most, difference);
		}
	}
}

struct columns {
	int line;
	int op;
	int bar;
	bool own_error;
	bool shape;
};

static struct columns columns_for(const struct table *table, struct pen pen)
{
	int width = pen.end - pen.x;
	struct columns columns = { .bar = width < WIDE ? 6 : 12,
				   .own_error = width >= 72,
				   .shape = width >= WIDE + 20 };
	int room = width - INDENT - ERROR_WIDTH * (1 + columns.own_error) - columns.bar - 4 -
		   (width >= 72 ? NOTES_WIDTH : 0) - (columns.shape ? 28 : 0);
	columns.line = MIN(table->line_width, MAX(room / 3, 4));
	columns.op = MIN(table->op_width, MAX(room - columns.line, 8));
	return columns;
}

void table_draw_titles(const struct table *table, struct pen pen)
{
	struct columns columns = columns_for(table, pen);
	pen_field(&pen, STYLE_FAINT, INDENT + columns.line, "line");
	pen_put(&pen, STYLE_FAINT, "  ");
	pen_field(&pen, STYLE_FAINT, -columns.op, "op");
	if (columns.shape)
		pen_field(&pen, STYLE_FAINT, -28, "  tensor");
	if (columns.own_error)
		pen_field(&pen, STYLE_FAINT, ERROR_WIDTH, "own error");
	pen_field(&pen, STYLE_FAINT, ERROR_WIDTH, "max diff");
}

static const char *fold_of(const struct line *line)
{
	if (line->kind == LINE_VALUE || (line->kind == LINE_OP && !line->row->values.count))
		return " ";
	return glyph(line->open ? GLYPH_OPEN : GLYPH_CLOSED);
}

static void draw_kernel(const struct line *line, struct pen pen)
{
	pen_printf(&pen, STYLE_FAINT, "  %s ", fold_of(line));
	if (*line->tensor->kernel) {
		pen_printf(&pen, STYLE_FAINT, "kernel %lld  ",
			   (long long)MAX(line->tensor->launch, 0) + 1);
		pen_finish(&pen, STYLE_HEADING, line->tensor->kernel);
	} else {
		pen_finish(&pen, STYLE_FAINT, "outside any kernel");
	}
}

static double bar_share(const struct table *table, const struct tensor_record *tensor)
{
	double difference = difference_of(tensor);
	if (tensor && (tensor->nan_mismatches || tensor->inf_mismatches))
		return 1;
	if (difference <= 0)
		return 0;
	// Last-bit differences alone do not fill the bar.
	double floor = log10(fmin(table->least, difference)) - 1;
	return (log10(difference) - floor) / fmax(log10(table->most) - floor, 6);
}

static char *value_in_words(const struct tensor_record *tensor)
{
	if (tensor->read_by)
		return xasprintf("  read by %s", tensor->read_by->op);
	if (tensor->kind == TENSOR_OUTPUT)
		return xstrdup("  as returned");
	return xasprintf("  %s%s", tensor->kind == TENSOR_RESULT ? "= " : "", tensor->value);
}

static enum style style_of(const struct line *line)
{
	if (line->kind == LINE_VALUE)
		return STYLE_PLAIN;
	if (line->row->first_divergence || line->row->role == ROLE_CULPRIT)
		return STYLE_WRONG;
	if (line->row->role != ROLE_NONE)
		return STYLE_SOURCE;
	return line->tensor ? STYLE_PLAIN : STYLE_FAINT;
}

static void draw_notes(const struct line *line, struct pen pen)
{
	auto_free char *notes = line->kind == LINE_OP ? notes_in_words(line->row) : xstrdup("");
	auto_free char *wrong = wrong_in_words(line->tensor);
	pen_put(&pen, STYLE_PLAIN, " ");
	pen_field(&pen, style_of(line), -draw_width(notes), notes);
	pen_put(&pen, STYLE_PLAIN, *notes ? "  " : "");
	bool fits = draw_width(wrong) <= pen.end - pen.x;
	pen_finish(&pen, STYLE_PLAIN, fits || !*notes ? wrong : "");
}

static void draw_numbers(const struct table *table, const struct line *line, struct columns columns,
			 struct pen pen)
{
	const struct tensor_record *tensor = line->tensor;
	if (columns.shape) {
		auto_free char *shape = tensor ? numbers_in_words(tensor->shape) : NULL;
		auto_free char *both = tensor ? xasprintf("  %s %s", tensor->dtype, shape) : NULL;
		pen_field(&pen, STYLE_FAINT, -28, tensor ? both : "");
	}
	auto_free char *own = tensor ? error_in_words(tensor->own_error) : NULL;
	auto_free char *difference = tensor ? error_in_words(tensor->max_abs) : NULL;
	if (columns.own_error)
		pen_field(&pen, STYLE_PLAIN, ERROR_WIDTH, tensor ? own : "");
	pen_field(&pen, tensor ? STYLE_PLAIN : STYLE_FAINT, ERROR_WIDTH,
		  tensor ? difference : "not seen");
	pen_put(&pen, STYLE_PLAIN, " ");
	pen_bar(&pen, tensor && tensor->out_of_tolerance ? STYLE_HEAT : STYLE_HEADING, columns.bar,
		bar_share(table, tensor));
	draw_notes(line, pen);
}

void table_draw_line(const struct table *table, const struct line *line, struct pen pen)
{
	if (line->kind == LINE_CALL) {
		auto_free char *heading = call_heading(line->call);
		pen_printf(&pen, STYLE_FAINT, "%s ", fold_of(line));
		// Whole figures are dropped rather than cut.
		for (char *end = heading + strlen(heading);
		     end > heading && draw_width(heading) > pen.end - pen.x; end--)
			if (strncmp(end, "   ", 3) == 0)
				*end = '\0';
		pen_finish(&pen, STYLE_STRONG, heading);
		return;
	}
	if (line->kind == LINE_KERNEL) {
		draw_kernel(line, pen);
		return;
	}
	bool is_op = line->kind == LINE_OP;
	struct columns columns = columns_for(table, pen);
	auto_free char *number =
		is_op ? line_in_words(line->row->place, table->report) : xstrdup("");
	auto_free char *name = is_op ? op_in_words(line->row->place) : value_in_words(line->tensor);
	pen_printf(&pen, style_of(line), " %c  ", is_op ? row_mark(line->row) : ' ');
	pen_put(&pen, STYLE_FAINT, fold_of(line));
	// The end of FILE:LINE says more than its start.
	pen_field(&pen, STYLE_FAINT, columns.line,
		  number + MAX((int)strlen(number) - columns.line, 0));
	pen_put(&pen, STYLE_PLAIN, "  ");
	pen_field(&pen, style_of(line), -columns.op, name);
	draw_numbers(table, line, columns, pen);
}

void table_draw_detail(const struct line *line, struct pen pen)
{
	const struct tensor_record *tensor = line->tensor;
	if (line->kind < LINE_OP)
		return;
	auto_free char *op = place_in_words(line->row->place);
	auto_free char *shape = tensor ? numbers_in_words(tensor->shape) : NULL;
	auto_free char *words =
		tensor ? xasprintf(" %s: %s %s, %s", op, tensor->dtype, shape,
				   tensor->held == HELD_FUSED ? "fused: never stored" : "stored")
		       : xasprintf(" %s: a constant, or merged into another op", op);
	pen_finish(&pen, STYLE_FAINT, words);
}
