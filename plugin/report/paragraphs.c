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

void paragraphs_add(struct paragraphs *list, int detail, const char *label, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *text = xvasprintf(format, arguments);
	va_end(arguments);
	if (*text)
		*list_add(*list) = (struct paragraph){ xstrdup(label), text_valid(text), detail };
}

void paragraphs_add_own_line(struct paragraphs *list, int detail, const struct occasion *occasion)
{
	const struct source_line *own = occasion->own_line;
	if (own)
		paragraphs_add(list, detail, PARAGRAPH_ITEM,
			       "That is in a library. Your own line that leads there is %s:%lld.",
			       basename(own->file), (long long)own->line);
}

// How it stands to those of its sort that came before it.
static const char *ordinal_of(const struct report *report, const struct not_finite *event)
{
	for (const struct not_finite *old = report->not_finite.items; old < event; old++)
		if (old->nan == event->nan)
			return "another";
	return "the first";
}

static const char *sides_in_words(const struct not_finite *event)
{
	if (!event->eager)
		return "Only the compiled code has it: from the same inputs, eager does not.";
	if (!event->compiled)
		return "Only eager has it: from the same inputs, the compiled code does not.";
	return "Eager has it too, from the same inputs.";
}

static bool uses_float16(const struct report *report, struct call_key call)
{
	foreach (tensor, report->tensors)
		if (call_key_equal(tensor->place.call, call) &&
		    strcmp(tensor->dtype, "float16") == 0)
			return true;
	return false;
}

static const char *cause_in_words(const struct report *report, const struct not_finite *event)
{
	foreach (finding, report->findings)
		if (finding->verdict == VERDICT_MISCOMPILE &&
		    strcmp(finding->occasion.test, event->occasion.test) == 0)
			return " The miscompile below may be its cause.";
	if (event->place.call.phase == PHASE_BACKWARD && uses_float16(report, event->place.call))
		return " If you scale the loss, an overflow here is expected, and the scaler skips "
		       "the step.";
	bool is_models = event->compiled && event->eager && !*event->input &&
			 report->verdict > VERDICT_UNKNOWN;
	return is_models ? " So it comes from the model or its data." : "";
}

void paragraphs_add_not_finite(struct paragraphs *list, const struct report *report,
			       const struct not_finite *event)
{
	auto_free char *call = call_in_words(event->place.call);
	auto_free char *when = occasion_in_words(&event->occasion, report);
	auto_free char *op = place_in_words(&event->place);
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, *when ? "%s appears in %s (%s)" : "%s appears in %s%s",
		      ordinal_of(report, event), call, when);
	if (*event->input)
		buffer_printf(&words, ". It is in the input %s already, and %s hands it on.",
			      event->input, op);
	else if (event->unseen_ops)
		buffer_printf(&words, ", at %s or in the %s op%s before it, which were not seen.",
			      op, text_count(event->unseen_ops).text,
			      text_plural(event->unseen_ops));
	else
		buffer_printf(&words, ", at %s.", op);
	paragraphs_add(list, 0, event->nan ? "NaN: " : "infinity: ", "%s %s%s", words.data,
		       sides_in_words(event), cause_in_words(report, event));
	auto_free char *infinity = place_in_words(event->infinity);
	if (event->infinity && !*event->input)
		paragraphs_add(list, 1, PARAGRAPH_ITEM,
			       "It comes from an infinity that begins at %s.", infinity);
	paragraphs_add_own_line(list, 1, &event->occasion);
}

struct paragraphs paragraphs_of_not_finite(const struct report *report)
{
	struct paragraphs list = { 0 };
	foreach (event, report->not_finite)
		paragraphs_add_not_finite(&list, report, event);
	return list;
}

void paragraphs_add_first_divergence(struct paragraphs *list, int detail,
				     const struct report *report)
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
	paragraphs_add(list, detail, "first divergence (>): ", "%s", words.data);
}

void paragraphs_add_note(struct paragraphs *list, int detail, const struct unchecked *note)
{
	const struct place *place = &note->place;
	auto_free char *which = call_in_words(place->call);
	auto_buffer struct buffer words = { 0 };
	auto_free char *when = occasion_in_words(&note->occasion, NULL);
	buffer_printf(&words, "%s%s%s%s%s", when, *when ? ", " : "", which, *which ? ": " : "",
		      note->what);
	if (*place->op) {
		auto_free char *op = place_in_words(place);
		buffer_printf(&words, ", at %s", op);
	} else if (place->line >= 0 && (note->essential || !*which)) {
		buffer_printf(&words, ", at %s:%lld", basename(place->file),
			      (long long)place->line);
	}
	paragraphs_add(list, detail, PARAGRAPH_ITEM, "%s: %s%s%s", buffer_text(&words), note->why,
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
			paragraphs_add_note(list, 0, note);
}

static void add_other_calls(struct paragraphs *list, const struct call_counts *calls)
{
	if (calls->checked_at_outputs)
		paragraphs_add(
			list, 0, "",
			"%s later call%s checked at the outputs only, and no worse than before.",
			text_count(calls->checked_at_outputs).text,
			calls->checked_at_outputs == 1 ? " was" : "s were");
	if (calls->examined_again)
		paragraphs_add(list, 0, "", "%s later call%s examined, and showed nothing new.",
			       text_count(calls->examined_again).text,
			       calls->examined_again == 1 ? " was" : "s were");
	if (calls->raising)
		paragraphs_add(list, 0, "", "%s call%s raised an exception, as eager does.",
			       text_count(calls->raising).text, text_plural(calls->raising));
	if (calls->against_python)
		paragraphs_add(list, 0, "",
			       "%s call%s compared with your own Python, run uncompiled.",
			       text_count(calls->against_python).text,
			       calls->against_python == 1 ? " was" : "s were");
	if (calls->replayed)
		paragraphs_add(list, 0, "", "CUDA graphs replayed %s call%s.",
			       text_count(calls->replayed).text, text_plural(calls->replayed));
}

void paragraphs_add_script_status(struct paragraphs *list, int detail, const struct report *report)
{
	const struct run *run = &report->run;
	bool is_childs = report_process(report) != PROCESS_SCRIPT && !report->processes.count;
	const char *who = is_childs ? "process" : "script";
	if (run->script_status > 0)
		paragraphs_add(list, detail, "", "The %s exited with status %lld.", who,
			       (long long)run->script_status);
	// A crash says so itself.
	if (run->script_signal >= 0 && report->verdict != VERDICT_CRASH)
		paragraphs_add(list, detail, "", "The %s was killed by signal %lld.", who,
			       (long long)run->script_signal);
}

struct paragraphs paragraphs_of_background(const struct report *report)
{
	const struct run *run = &report->run;
	struct paragraphs list = { 0 };
	if (has_notes(report, false))
		paragraphs_add(&list, 0, "", "not checked:");
	add_notes(&list, report, false);
	add_other_calls(&list, &run->calls);
	if (run->dump_limit_reached)
		paragraphs_add(&list, 0, "",
			       "Some tensors have statistics but no file, because of --max-dump.");
	paragraphs_add_script_status(&list, 0, report);
	paragraphs_add_first_divergence(&list, 0, report);
	return list;
}

static void add_finding(struct paragraphs *list, const struct finding *finding)
{
	auto_free char *label = xasprintf("%s: ", verdict_name(finding->verdict));
	paragraphs_add(list, 0, label, "%s", finding->summary);
	foreach (line, finding->evidence)
		paragraphs_add(list, 0, PARAGRAPH_ITEM, "%s", *line);
	auto_free char *when = occasion_in_words(&finding->occasion, NULL);
	if (*when)
		paragraphs_add(list, 0, PARAGRAPH_ITEM, "This is in %s.", when);
	paragraphs_add_own_line(list, 0, &finding->occasion);
}

void paragraphs_add_virtual(struct paragraphs *list, const struct run *run)
{
	if (run->virtual_gpu)
		paragraphs_add(
			list, 0, "virtual: ",
			"this ran on a virtual GPU, which is a model. It can prove a fault in "
			"generated code, and never clears real hardware.");
}

struct paragraphs paragraphs_of_finding(const struct report *report, const struct finding *finding)
{
	struct paragraphs list = { 0 };
	add_finding(&list, finding);
	auto_free char *process = report_process_in_words(report);
	if (*process)
		paragraphs_add(&list, 0, PARAGRAPH_ITEM, "This is in %s.", process);
	paragraphs_add_virtual(&list, &report->run);
	return list;
}

void paragraphs_add_process(struct paragraphs *list, int detail, const struct process *process,
			    bool is_shown)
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
	paragraphs_add(list, detail, PARAGRAPH_ITEM, "%s", words.data);
}

void paragraphs_add_rank(struct paragraphs *list, int detail, const struct rank *rank)
{
	auto_free char *culprit = rank->culprit ? place_in_words(rank->culprit) : NULL;
	paragraphs_add(list, detail, "", "rank %lld: %s%s%s%s%s", (long long)rank->rank,
		       verdict_name(rank->verdict), culprit ? " at " : "", culprit ? culprit : "",
		       *rank->trouble ? "; " : "", rank->trouble);
}

static void add_processes(struct paragraphs *list, const struct report *report)
{
	if (!report->processes.count)
		return;
	auto_free char *shown = report_process_in_words(report);
	paragraphs_add(list, 0,
		       "processes: ", "this is the report of %s. --process N gives another's.",
		       shown);
	int64_t unlisted = 0;
	for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++)
		foreach (process, report->processes) {
			if (process->verdict != verdict)
				continue;
			if (verdict == VERDICT_NONE && report->processes.count > MOST_PROCESSES)
				unlisted++;
			else
				paragraphs_add_process(list, 0, process,
						       process->id == report_process(report));
		}
	if (unlisted)
		paragraphs_add(list, 0, PARAGRAPH_ITEM, "%s process%s: none",
			       text_count(unlisted).text, unlisted == 1 ? "" : "es");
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
		paragraphs_add(list, 0, label, "%s", run->trouble);
	else if (!run->complete)
		paragraphs_add(list, 0, label, "the run has not ended, or diverge was killed");
	else if (!found && report->verdict == VERDICT_NONE)
		paragraphs_add(list, 0, "none: ",
			       "no op is at fault, and the results are within tolerance.");
	if (open || (!found && !list->count))
		paragraphs_add(list, 0,
			       "unknown: ", "some results could not be compared with eager's.");
	add_notes(list, report, true);
	if (open && !*run->trouble)
		paragraphs_add(
			list, 0, PARAGRAPH_ITEM,
			"Compare these with eager yourself. --allow unknown accepts a run that has "
			"them.");
	paragraphs_add_virtual(list, run);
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
	struct paragraphs list = paragraphs_of_not_finite(report);
	foreach (finding, report->findings)
		add_finding(&list, finding);
	add_ending(&list, report);
	return list;
}
