#include "report/words.h"

#include "util/buffer.h"
#include "util/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_in_script(const struct place *place, const struct report *report)
{
	return report && strcmp(basename(place->file), basename(report->run.script)) == 0;
}

char *place_in_brief(const struct place *place, const struct report *report)
{
	place = place_or_nowhere(place);
	auto_buffer struct buffer words = { 0 };
	if (place_is_gradient(place))
		buffer_printf(&words, "the gradient of ");
	buffer_printf(&words, "%s%s", *place->op ? place->op : "an output",
		      place->itself ? " in the backward" : "");
	bool has_line = place->line >= 0;
	if (has_line && is_in_script(place, report))
		buffer_printf(&words, " (line %lld", (long long)place->line);
	else if (has_line)
		buffer_printf(&words, " (%s:%lld", basename(place->file), (long long)place->line);
	if (*place->module)
		buffer_printf(&words, "%smodule %s", has_line ? ", " : " (", place->module);
	if (has_line || *place->module)
		buffer_printf(&words, ")");
	return text_printable(buffer_text(&words));
}

char *place_in_words(const struct place *place)
{
	return place_in_brief(place, NULL);
}

char *process_in_words(int64_t number, const char *name, int64_t rank)
{
	if (number == PROCESS_SCRIPT)
		return xstrdup("the script");
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "process %lld%s%.60s", (long long)number, *name ? " (" : "", name);
	if (rank >= 0)
		buffer_printf(&words, "%srank %lld", *name ? ", " : " (", (long long)rank);
	if (*name || rank >= 0)
		buffer_printf(&words, ")");
	return text_printable(buffer_text(&words));
}

char *report_process_in_words(const struct report *report)
{
	if (!report || (!report->processes.count && report_process(report) == PROCESS_SCRIPT))
		return xstrdup("");
	return process_in_words(report_process(report), report->run.name, report->run.rank);
}

char *call_in_words(struct call_key call)
{
	struct buffer words = { 0 };
	if (call.graph >= 0)
		buffer_printf(&words, "graph %lld", (long long)call.graph);
	if (call.number >= 0)
		buffer_printf(&words, ", call %lld", (long long)call.number);
	if (call.phase == PHASE_BACKWARD && call.graph >= 0)
		buffer_printf(&words, ", backward");
	return buffer_take(&words);
}

char *occasion_in_words(const struct occasion *occasion, const struct report *report)
{
	auto_buffer struct buffer words = { 0 };
	if (*occasion->test)
		buffer_printf(&words, ", test %s", occasion->test);
	if (occasion->step >= 0)
		buffer_printf(&words, ", training step %lld", (long long)occasion->step);
	auto_free char *process = report_process_in_words(report);
	if (*process && report_process(report) != PROCESS_SCRIPT)
		buffer_printf(&words, ", %s", process);
	else if (report && report->run.rank >= 0)
		buffer_printf(&words, ", rank %lld", (long long)report->run.rank);
	return text_printable(words.length ? words.data + strlen(", ") : "");
}

static const char *twin_in_words(const struct call *call)
{
	if (!call_is_finished(call))
		return "not finished";
	if (!call->faithful)
		return "twin not faithful";
	if (!call->twins)
		return call->twins_spared ? "no twin needed" : "no twin";
	return "twin faithful";
}

char *call_heading(const struct outline_call *outline)
{
	const struct call *call = outline->call;
	auto_free char *key = call_in_words(call->key);
	auto_free char *when = occasion_in_words(&call->occasion, NULL);
	auto_free char *which = xasprintf(*when ? "%s (%s)" : "%s%s", key, when);
	return xasprintf(
		"%s   %lld kernel%s   %s   %zu op%s, %zu seen   %lld value%s, %lld seen%s%s", which,
		(long long)call->launches, text_plural(call->launches), twin_in_words(call),
		outline->n_rows, text_plural((int64_t)outline->n_rows), outline->n_seen,
		(long long)call->values, text_plural(call->values), (long long)call->values_seen,
		call->cuda_graph ? "   CUDA graph " : "",
		choice_name(&cuda_graph_type, call->cuda_graph));
}

char *kernel_in_brief(const char *name)
{
	const char *fused = strstr(name, "_fused_");
	if (!fused)
		return xasprintf("%.28s", name);
	return xasprintf("%.*s_fused%s", (int)(fused - name), name, strrchr(name, '_'));
}

char *numbers_in_words(struct numbers numbers)
{
	struct buffer words = { 0 };
	buffer_printf(&words, "[");
	for (size_t i = 0; i < numbers.count; i++)
		buffer_printf(&words, "%s%lld", i ? ", " : "", (long long)numbers.items[i]);
	buffer_printf(&words, "]");
	return buffer_take(&words);
}

struct figure figure(double value)
{
	struct figure figure = { "NaN or infinity" };
	if (isnan(value) || value < DBL_MAX)
		snprintf(figure.text, sizeof(figure.text), "%.2g", isnan(value) ? 0 : value);
	return figure;
}

char *line_in_words(const struct place *place, const struct report *report)
{
	place = place_or_nowhere(place);
	auto_buffer struct buffer words = { 0 };
	const char *file = basename(place->file);
	if (*file && !is_in_script(place, report))
		buffer_printf(&words, "%s:", file);
	if (place->line >= 0)
		buffer_printf(&words, "%lld", (long long)place->line);
	return text_printable(buffer_text(&words));
}

char *op_in_words(const struct place *place)
{
	place = place_or_nowhere(place);
	auto_free char *words = xasprintf(*place->module ? "%s [%s]" : "%s%s",
					  *place->op ? place->op : "(output)", place->module);
	return text_printable(words);
}

char *error_in_words(double error)
{
	return isnan(error) ? xstrdup("-") : xasprintf("%.2g", error);
}

char *wrong_in_words(const struct tensor_record *tensor)
{
	if (!tensor || !tensor->out_of_tolerance)
		return xstrdup("");
	return xasprintf("%s of %s", text_count(tensor->out_of_tolerance).text,
			 text_count(tensor->seen).text);
}

static void add_note(struct buffer *cell, bool applies, const char *note)
{
	if (applies)
		buffer_printf(cell, "%s%s", cell->length ? "; " : "", note);
}

static void add_tensor_notes(struct buffer *cell, const struct tensor_record *tensor)
{
	auto_free char *read = xasprintf("as %s reads it", place_or_nowhere(tensor->read_by)->op);
	add_note(cell, tensor->misread, read);
	add_note(cell, tensor->nan_mismatches, "NaNs differ");
	add_note(cell, tensor->inf_mismatches, "infinities differ");
	add_note(cell, tensor->zero_sign_mismatches, "signs of zeros differ");
	add_note(cell, tensor->seen < tensor->elements, "seen in part");
	add_note(cell, !tensor->trusted, "a hint");
}

static const char *const roles[] = {
	[ROLE_CULPRIT] = "culprit",	[ROLE_RANDOM] = "random",
	[ROLE_AMPLIFIER] = "amplifier", [ROLE_MAIN_SOURCE] = "main source",
	[ROLE_SOURCE] = "source",
};

static const char *beginning_in_words(const struct row *row)
{
	return row->begins && row->begins->nan ? "first NaN" : "first infinity";
}

const char *row_role_in_words(const struct row *row)
{
	if (row->begins && row->role != ROLE_CULPRIT)
		return beginning_in_words(row);
	return row->role == ROLE_NONE || row->role == ROLE_SOURCE ? "first divergence"
								  : roles[row->role];
}

char *notes_in_words(const struct row *row)
{
	struct buffer notes = { 0 };
	add_note(&notes, row->role != ROLE_NONE, roles[row->role]);
	add_note(&notes, row->begins, beginning_in_words(row));
	auto_free char *misreads =
		xasprintf("misreads %s", row->misread ? row->misread->place.op : "");
	add_note(&notes, row->misread, misreads);
	if (row->tensor)
		add_tensor_notes(&notes, row->tensor);
	return buffer_take(&notes);
}

char row_mark(const struct row *row)
{
	if (row->first_divergence)
		return '>';
	return row->begins || (row->role != ROLE_NONE && row->role != ROLE_SOURCE) ? '*' : ' ';
}

const char *virtual_in_words(const struct run *run)
{
	return run->virtual_gpu ? " and a virtual GPU" : "";
}
