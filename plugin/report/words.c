#include "report/words.h"

#include "util/buffer.h"
#include "util/text.h"

#include <string.h>

static bool is_in_script(const json_t *place, const json_t *report)
{
	return strcmp(basename(field_string(place, "file")),
		      basename(field_string(report, "script"))) == 0;
}

char *place_in_brief(const json_t *place, const json_t *report)
{
	auto_buffer struct buffer words = { 0 };
	const char *op = field_string(place, "op");
	if (strcmp(field_string(place, "phase"), "backward") == 0)
		buffer_printf(&words, "the gradient of ");
	buffer_printf(&words, "%s", *op ? op : "an output");
	const char *module = field_string(place, "module");
	bool has_line = field(place, "line") != NULL;
	long long line = (long long)field_integer(place, "line", 0);
	if (has_line && report && is_in_script(place, report))
		buffer_printf(&words, " (line %lld", line);
	else if (has_line)
		buffer_printf(&words, " (%s:%lld", basename(field_string(place, "file")), line);
	if (*module)
		buffer_printf(&words, "%smodule %s", has_line ? ", " : " (", module);
	if (has_line || *module)
		buffer_printf(&words, ")");
	return text_printable(buffer_text(&words));
}

char *place_in_words(const json_t *place)
{
	return place_in_brief(place, NULL);
}

char *call_in_words(const json_t *place)
{
	struct buffer words = { 0 };
	if (field(place, "graph"))
		buffer_printf(&words, "graph %lld", (long long)field_integer(place, "graph", 0));
	if (field(place, "call"))
		buffer_printf(&words, ", call %lld", (long long)field_integer(place, "call", 0));
	if (strcmp(field_string(place, "phase"), "backward") == 0)
		buffer_printf(&words, ", backward");
	return buffer_take(&words);
}

static const char *twin_in_words(const json_t *call)
{
	if (!field(call, "faithful"))
		return "not finished";
	if (!field_flag(call, "faithful"))
		return "twin not faithful";
	if (!field_integer(call, "twins", 0))
		return field_integer(call, "twins_spared", 0) ? "no twin needed" : "no twin";
	return "twin faithful";
}

char *call_heading(const struct outline_call *call)
{
	auto_free char *which = call_in_words(call->call);
	int64_t launches = field_integer(call->call, "launches", 0);
	int64_t values = field_integer(call->call, "values", 0);
	return xasprintf(
		"%s   %lld kernel%s   %s   %zu op%s, %zu seen   %lld value%s, %lld seen%s%s", which,
		(long long)launches, text_plural(launches), twin_in_words(call->call), call->n_rows,
		text_plural((int64_t)call->n_rows), call->n_seen, (long long)values,
		text_plural(values), (long long)field_integer(call->call, "values_seen", 0),
		field(call->call, "cuda_graph") ? "   CUDA graph " : "",
		field_string(call->call, "cuda_graph"));
}

char *kernel_in_brief(const char *name)
{
	const char *fused = strstr(name, "_fused_");
	if (!fused)
		return xasprintf("%.28s", name);
	return xasprintf("%.*s_fused%s", (int)(fused - name), name, strrchr(name, '_'));
}

char *numbers_in_words(const json_t *list)
{
	struct buffer words = { 0 };
	buffer_printf(&words, "[");
	size_t i;
	json_t *number;
	json_array_foreach (list, i, number)
		buffer_printf(&words, "%s%lld", i ? ", " : "",
			      (long long)json_integer_value(number));
	buffer_printf(&words, "]");
	return buffer_take(&words);
}

char *line_in_words(const json_t *place, const json_t *report)
{
	auto_buffer struct buffer words = { 0 };
	const char *file = basename(field_string(place, "file"));
	if (*file && !is_in_script(place, report))
		buffer_printf(&words, "%s:", file);
	if (field(place, "line"))
		buffer_printf(&words, "%lld", (long long)field_integer(place, "line", 0));
	return text_printable(buffer_text(&words));
}

char *op_in_words(const json_t *place)
{
	const char *op = field_string(place, "op");
	const char *module = field_string(place, "module");
	auto_free char *words =
		xasprintf(*module ? "%s [%s]" : "%s%s", *op ? op : "(output)", module);
	return text_printable(words);
}

char *error_in_words(const json_t *number)
{
	return json_is_number(number) ? xasprintf("%.2g", json_number_value(number)) : xstrdup("-");
}

char *wrong_in_words(const json_t *tensor)
{
	int64_t out = field_integer(tensor, "out_of_tolerance", 0);
	if (!out)
		return xstrdup("");
	return xasprintf("%s of %s", text_count(out).text,
			 text_count(field_integer(tensor, "seen", 0)).text);
}

static void add_note(struct buffer *cell, const char *note)
{
	buffer_printf(cell, "%s%s", cell->length ? "; " : "", note);
}

char *notes_in_words(const struct row *row)
{
	static const char *const roles[] = {
		[ROLE_CULPRIT] = "culprit",	[ROLE_RANDOM] = "random",
		[ROLE_AMPLIFIER] = "amplifier", [ROLE_MAIN_SOURCE] = "main source",
		[ROLE_SOURCE] = "source",
	};
	static const struct {
		const char *key;
		const char *words;
	} mismatches[] = {
		{ "nan_mismatches", "NaNs differ" },
		{ "inf_mismatches", "infinities differ" },
		{ "zero_sign_mismatches", "signs of zeros differ" },
	};
	const json_t *tensor = row->tensor;
	struct buffer notes = { 0 };
	if (row->role != ROLE_NONE)
		add_note(&notes, roles[row->role]);
	if (row->misread) {
		auto_free char *note = xasprintf("misreads %s", field_string(row->misread, "op"));
		add_note(&notes, note);
	}
	if (field_flag(tensor, "misread")) {
		auto_free char *note =
			xasprintf("as %s reads it", field_string(field(tensor, "read_by"), "op"));
		add_note(&notes, note);
	}
	for (size_t i = 0; i < ARRAY_SIZE(mismatches); i++)
		if (field_integer(tensor, mismatches[i].key, 0))
			add_note(&notes, mismatches[i].words);
	if (field_integer(tensor, "seen", 0) < field_integer(tensor, "elements", 0))
		add_note(&notes, "seen in part");
	if (json_is_false(field(tensor, "trusted")))
		add_note(&notes, "a hint");
	return buffer_take(&notes);
}

char row_mark(const struct row *row)
{
	if (row->first_divergence)
		return '>';
	return row->role == ROLE_NONE || row->role == ROLE_SOURCE ? ' ' : '*';
}
