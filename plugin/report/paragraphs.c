#include "report/paragraphs.h"

#include "report/words.h"
#include "util/buffer.h"
#include "util/text.h"

#include <string.h>
#include <sys/param.h>

enum {
	// With more processes than this, those that are right are only counted.
	MOST_PROCESSES = 16,
};

void paragraphs_deinit(struct paragraphs *paragraphs)
{
	foreach (paragraph, *paragraphs) {
		free(paragraph->label);
		free(paragraph->text);
	}
	free(paragraphs->items);
	*paragraphs = (struct paragraphs){ 0 };
}

PRINTF_LIKE(3, 4)
static void add(struct paragraphs *list, const char *label, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *text = xvasprintf(format, arguments);
	va_end(arguments);
	*list_add(*list) = (struct paragraph){ xstrdup(label), text_valid(text) };
}

static void add_first_divergence(struct paragraphs *list, const struct report *report)
{
	const struct divergence *first = report->first_divergence;
	const struct tensor_record *tensor = first ? report_tensor(report, first->tensor) : NULL;
	if (!tensor)
		return;
	auto_free char *where = place_in_words(&first->place);
	auto_free char *which = call_in_words(first->place.call);
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "%s, in %s.", where, which);
	if (first->written_by) {
		auto_free char *writer = place_in_words(first->written_by);
		buffer_printf(&words,
			      " The result of %s is right as written and wrong as %s reads it.",
			      writer, first->place.op);
	}
	if (tensor->out_of_tolerance)
		buffer_printf(&words, " %s of %s elements are out of tolerance, from element %lld.",
			      text_count(tensor->out_of_tolerance).text,
			      text_count(tensor->seen).text,
			      (long long)MAX(tensor->first_out_of_tolerance, 0));
	if (*tensor->path)
		buffer_printf(&words, " Both sides are in %s.", tensor->path);
	add(list, "first divergence (>): ", "%s", words.data);
}

static void add_note(struct paragraphs *list, const struct unchecked *note)
{
	const struct place *place = &note->place;
	auto_free char *which = call_in_words(place->call);
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "%s%s%s", which, *which ? ": " : "", note->what);
	if (*place->op) {
		auto_free char *op = place_in_words(place);
		buffer_printf(&words, ", at %s", op);
	} else if (place->line >= 0 && (note->essential || !*which)) {
		buffer_printf(&words, ", at %s:%lld", basename(place->file),
			      (long long)place->line);
	}
	add(list, PARAGRAPH_ITEM, "%s: %s%s%s", buffer_text(&words), note->why,
	    *note->remedy ? ". " : "", note->remedy);
}

// The essential notes are the ledger's open entries.
static bool has_notes(const struct report *report, bool essential)
{
	foreach (note, report->unchecked)
		if (note->essential == essential)
			return true;
	return false;
}

static void add_notes(struct paragraphs *list, const struct report *report, bool essential)
{
	foreach (note, report->unchecked)
		if (note->essential == essential)
			add_note(list, note);
}

static void add_other_calls(struct paragraphs *list, const struct call_counts *calls)
{
	if (calls->checked_at_outputs)
		add(list, "",
		    "%s later call%s checked at the outputs only, and no worse than before.",
		    text_count(calls->checked_at_outputs).text,
		    calls->checked_at_outputs == 1 ? " was" : "s were");
	if (calls->examined_again)
		add(list, "", "%s later call%s examined, and showed nothing new.",
		    text_count(calls->examined_again).text,
		    calls->examined_again == 1 ? " was" : "s were");
	if (calls->raising)
		add(list, "", "%s call%s raised an exception, as eager does.",
		    text_count(calls->raising).text, text_plural(calls->raising));
	if (calls->against_python)
		add(list, "", "%s call%s compared with your own Python, run uncompiled.",
		    text_count(calls->against_python).text,
		    calls->against_python == 1 ? " was" : "s were");
	if (calls->replayed)
		add(list, "", "CUDA graphs replayed %s call%s.", text_count(calls->replayed).text,
		    text_plural(calls->replayed));
}

struct paragraphs paragraphs_of_background(const struct report *report)
{
	const struct run *run = &report->run;
	struct paragraphs list = { 0 };
	if (has_notes(report, false))
		add(&list, "", "not checked:");
	add_notes(&list, report, false);
	add_other_calls(&list, &run->calls);
	if (run->dump_limit_reached)
		add(&list, "", "Some tensors have statistics but no file, because of --max-dump.");
	bool is_childs = report_process(report) != PROCESS_SCRIPT && !report->processes.count;
	const char *who = is_childs ? "process" : "script";
	if (run->script_status > 0)
		add(&list, "", "The %s exited with status %lld.", who,
		    (long long)run->script_status);
	// A crash says so itself.
	if (run->script_signal >= 0 && report->verdict != VERDICT_CRASH)
		add(&list, "", "The %s was killed by signal %lld.", who,
		    (long long)run->script_signal);
	add_first_divergence(&list, report);
	return list;
}

static void add_finding(struct paragraphs *list, const struct finding *finding)
{
	auto_free char *label = xasprintf("%s: ", verdict_name(finding->verdict));
	add(list, label, "%s", finding->summary);
	foreach (line, finding->evidence)
		add(list, PARAGRAPH_ITEM, "%s", *line);
}

static void add_virtual(struct paragraphs *list, const struct run *run)
{
	if (run->virtual_gpu)
		add(list, "virtual: ",
		    "this ran on a virtual GPU, which is a model. It can prove a fault in "
		    "generated code, and never clears real hardware.");
}

struct paragraphs paragraphs_of_finding(const struct report *report, const struct finding *finding)
{
	struct paragraphs list = { 0 };
	add_finding(&list, finding);
	auto_free char *process = report_process_in_words(report);
	if (*process)
		add(&list, PARAGRAPH_ITEM, "This is in %s.", process);
	add_virtual(&list, &report->run);
	return list;
}

static void add_process(struct paragraphs *list, const struct process *process, bool is_shown)
{
	auto_free char *name = process_in_words(process->id, process->name, process->rank);
	auto_free char *culprit = process->culprit ? place_in_words(process->culprit) : NULL;
	bool is_blank = process->idle && process->verdict == VERDICT_NONE;
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "%s: %s%s%s", name,
		      is_blank ? "compiled nothing" : verdict_name(process->verdict),
		      culprit ? " at " : "", culprit ? culprit : "");
	if (*process->trouble)
		buffer_printf(&words, "; %s", process->trouble);
	else if (process->status > 0)
		buffer_printf(&words, "; it exited with status %lld", (long long)process->status);
	else if (process->signal > 0)
		buffer_printf(&words, "; it ended by signal %lld", (long long)process->signal);
	if (!is_shown && !culprit && *process->summary)
		buffer_printf(&words, "; %s", process->summary);
	add(list, PARAGRAPH_ITEM, "%s", words.data);
}

static void add_processes(struct paragraphs *list, const struct report *report)
{
	if (!report->processes.count)
		return;
	auto_free char *shown = report_process_in_words(report);
	add(list, "processes: ", "this is the report of %s. --process N gives another's.", shown);
	int64_t unlisted = 0;
	for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++)
		foreach (process, report->processes) {
			if (process->verdict != verdict)
				continue;
			if (verdict == VERDICT_NONE && report->processes.count > MOST_PROCESSES)
				unlisted++;
			else
				add_process(list, process, process->id == report_process(report));
		}
	if (unlisted)
		add(list, PARAGRAPH_ITEM, "%s process%s: none", text_count(unlisted).text,
		    unlisted == 1 ? "" : "es");
}

struct paragraphs paragraphs_of_processes(const struct report *report)
{
	struct paragraphs list = { 0 };
	add_processes(&list, report);
	return list;
}

static void add_ending(struct paragraphs *list, const struct report *report)
{
	const struct run *run = &report->run;
	bool found = report->findings.count > 0;
	bool open = has_notes(report, true);
	const char *label = found ? "incomplete: " : "unknown: ";
	if (*run->trouble)
		add(list, label, "%s", run->trouble);
	else if (!run->complete)
		add(list, label, "the run has not ended, or diverge was killed");
	else if (!found && report->verdict == VERDICT_NONE)
		add(list, "none: ", "no op is at fault, and the results are within tolerance.");
	if (open || (!found && !list->count))
		add(list, "unknown: ", "some results could not be compared with eager's.");
	add_notes(list, report, true);
	if (open && !*run->trouble)
		add(list, PARAGRAPH_ITEM,
		    "Compare these with eager yourself. --allow unknown accepts a run that has "
		    "them.");
	add_virtual(list, run);
	add_processes(list, report);
}

struct paragraphs paragraphs_of_ending(const struct report *report)
{
	struct paragraphs list = { 0 };
	add_ending(&list, report);
	return list;
}

struct paragraphs paragraphs_of_verdict(const struct report *report)
{
	struct paragraphs list = { 0 };
	foreach (finding, report->findings)
		add_finding(&list, finding);
	add_ending(&list, report);
	return list;
}
