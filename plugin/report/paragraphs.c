#include "report/paragraphs.h"

#include "report/words.h"
#include "util/buffer.h"
#include "util/text.h"

#include <string.h>

PRINTF_LIKE(3, 4) static void add(json_t *list, const char *label, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *text = xvasprintf(format, arguments);
	va_end(arguments);
	json_array_append_new(
		list, json_pack("{s:o, s:o}", "label", json_text(label), "text", json_text(text)));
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

static void add_first_divergence(json_t *list, const json_t *report)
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
	add(list, "first divergence (>): ", "%s", words.data);
}

static void add_note(json_t *list, const json_t *note)
{
	auto_free char *which = call_in_words(note);
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "%s%s%s", which, *which ? ": " : "", field_string(note, "what"));
	if (field(note, "op")) {
		auto_free char *op = place_in_words(note);
		buffer_printf(&words, ", at %s", op);
	} else if (field_flag(note, "essential") && field(note, "line")) {
		buffer_printf(&words, ", at %s:%lld", basename(field_string(note, "file")),
			      (long long)field_integer(note, "line", 0));
	}
	add(list, PARAGRAPH_ITEM, "%s: %s%s%s", words.data, field_string(note, "why"),
	    field(note, "remedy") ? ". " : "", field_string(note, "remedy"));
}

// The essential notes are the ledger's open entries.
static json_t *notes_of(const json_t *report, bool essential)
{
	json_t *list = json_array();
	size_t i;
	json_t *note;
	json_array_foreach (field(report, "unchecked"), i, note)
		if (field_flag(note, "essential") == essential)
			add_note(list, note);
	return list;
}

static void add_unchecked(json_t *list, const json_t *report)
{
	auto_json json_t *notes = notes_of(report, false);
	if (json_array_size(notes))
		add(list, "", "not checked:");
	json_array_extend(list, notes);
}

static void add_ending(json_t *list, const json_t *report)
{
	int64_t checked = field_integer(report, "calls_checked_at_outputs", 0);
	if (checked)
		add(list, "",
		    "%s later call%s checked at the outputs only, and no worse than before.",
		    text_count(checked).text, checked == 1 ? " was" : "s were");
	int64_t again = field_integer(report, "calls_examined_again", 0);
	if (again)
		add(list, "", "%s later call%s examined, and showed nothing new.",
		    text_count(again).text, again == 1 ? " was" : "s were");
	int64_t raising = field_integer(report, "calls_raising", 0);
	if (raising)
		add(list, "", "%s call%s raised an exception, as eager does.",
		    text_count(raising).text, text_plural(raising));
	int64_t replayed = field_integer(report, "calls_replayed", 0);
	if (replayed)
		add(list, "", "CUDA graphs replayed %s call%s.", text_count(replayed).text,
		    text_plural(replayed));
	if (field_flag(report, "dump_limit_reached"))
		add(list, "", "Some tensors have statistics but no file, because of --max-dump.");
	if (field_integer(report, "script_status", 0))
		add(list, "", "The script exited with status %lld.",
		    (long long)field_integer(report, "script_status", 0));
	// A crash says so itself.
	if (field(report, "script_signal") && strcmp(field_string(report, "verdict"), "crash") != 0)
		add(list, "", "The script was killed by signal %lld.",
		    (long long)field_integer(report, "script_signal", 0));
}

json_t *paragraphs_of_background(const json_t *report)
{
	json_t *list = json_array();
	add_unchecked(list, report);
	add_ending(list, report);
	add_first_divergence(list, report);
	return list;
}

json_t *paragraphs_of_finding(const json_t *finding)
{
	json_t *list = json_array();
	auto_free char *label = xasprintf("%.20s: ", field_string(finding, "verdict"));
	add(list, label, "%s", field_string(finding, "summary"));
	size_t i;
	json_t *line;
	json_array_foreach (field(finding, "evidence"), i, line)
		if (json_is_string(line))
			add(list, PARAGRAPH_ITEM, "%s", json_string_value(line));
	return list;
}

json_t *paragraphs_of_ending(const json_t *report)
{
	json_t *list = json_array();
	bool found = json_array_size(field(report, "findings")) > 0;
	const char *label = found ? "incomplete: " : "unknown: ";
	if (field(report, "trouble"))
		add(list, label, "%s", field_string(report, "trouble"));
	else if (!field_flag(report, "complete"))
		add(list, label, "the run has not ended, or diverge was killed");
	else if (!found && strcmp(field_string(report, "verdict"), "none") == 0)
		add(list, "none: ", "no op is at fault, and the results are within tolerance.");
	auto_json json_t *open = notes_of(report, true);
	if (json_array_size(open) || (!found && !json_array_size(list)))
		add(list, "unknown: ", "some results could not be compared with eager's.");
	json_array_extend(list, open);
	if (json_array_size(open) && !field(report, "trouble"))
		add(list, PARAGRAPH_ITEM,
		    "Compare these with eager yourself. --allow unknown accepts a run that has "
		    "them.");
	return list;
}

json_t *paragraphs_of_verdict(const json_t *report)
{
	json_t *list = json_array();
	size_t i;
	json_t *finding;
	json_array_foreach (field(report, "findings"), i, finding) {
		auto_json json_t *own = paragraphs_of_finding(finding);
		json_array_extend(list, own);
	}
	auto_json json_t *ending = paragraphs_of_ending(report);
	json_array_extend(list, ending);
	return list;
}
