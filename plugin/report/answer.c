#include "report/answer.h"

#include "report/advice.h"
#include "report/groups.h"
#include "report/rounding.h"
#include "report/words.h"
#include "util/buffer.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

// The `detail` of a paragraph.
enum {
	ALWAYS,
	WHERE,
	MAIN,
	OTHER_FINDING,
	EVIDENCE,
	BACKGROUND,
};

enum {
	// Of findings, of open entries, of processes and of ranks.
	MOST_LISTED = 8,
	// The lines of evidence that come before other findings.
	MAIN_EVIDENCE = 2,
	MOST_NOTES = 3,
};

// Consumes `text`.
static void add_item(struct paragraphs *list, int detail, char *text)
{
	paragraphs_add(list, detail, PARAGRAPH_ITEM, "%s", text);
	free(text);
}

// The graph and the call are our own terms, so they go first when room is short.
static void add_where(struct paragraphs *list, const struct report *report,
		      const struct finding *finding, int detail)
{
	auto_free char *when = occasion_in_words(&finding->occasion, report);
	auto_free char *call = call_in_words(finding->call);
	auto_free char *kernel = kernel_in_brief(finding->kernel);
	if (*when || *call)
		paragraphs_add(list, *when ? detail : MAX(detail, MAIN), PARAGRAPH_ITEM,
			       "In %s%s%s%s%s.", when, *when && *call ? ": " : "", call,
			       *kernel ? ", kernel " : "", kernel);
}

// `alone` says that the run has nothing graver, so that its words may speak for all of it.
static void add_rounding(struct paragraphs *list, const struct finding *finding, const char *label,
			 bool alone)
{
	auto_free char *call = call_in_words(finding->call);
	auto_free char *scope = alone ? xstrdup("") : xasprintf("in %s, ", call);
	paragraphs_add(list, ALWAYS, label, "%sno op is miscompiled%s", scope,
		       rounding_conclusion(finding));
	int main = alone ? WHERE : EVIDENCE;
	add_item(list, main, rounding_accuracy(finding));
	add_item(list, main, rounding_top1(finding));
	add_item(list, main, rounding_size(finding));
	char *growth = rounding_growth(finding);
	const char *op = place_or_nowhere(finding->culprit)->op;
	if (!*op || strncmp(growth, op, strlen(op)) != 0)
		*growth = (char)toupper((unsigned char)*growth);
	bool needs_fix = finding->concern > CONCERN_NONE;
	add_item(list, needs_fix ? main : MAX(main, MAIN), growth);
	paragraphs_add_own_line(list, needs_fix ? main : BACKGROUND, &finding->occasion);
	if (finding->sources.count)
		add_item(list, MAX(main, MAIN), rounding_source(finding->sources.items, true));
	auto_lines struct lines advice = advice_for(finding);
	if (finding->concern > CONCERN_LESS_ACCURATE && advice.count > 1)
		add_item(list, MAX(main, MAIN), xstrdup(advice.items[1]));
}

static void add_evidence(struct paragraphs *list, const struct finding *finding, bool leads)
{
	static const char where[] = "In graph ";
	for (size_t i = 0; i < finding->evidence.count; i++) {
		const char *line = finding->evidence.items[i];
		if (strncmp(line, where, strlen(where)) != 0)
			add_item(list,
				 !leads		     ? BACKGROUND
				 : i < MAIN_EVIDENCE ? MAIN
						     : EVIDENCE,
				 xstrdup(line));
	}
}

// The first group of each verdict always stays.
static void add_group(struct paragraphs *list, const struct report *report,
		      const struct group *group, const struct group *before)
{
	const struct finding *finding = group->lead;
	auto_free char *label = xasprintf("%s: ", verdict_name(finding->verdict));
	bool is_first = !before || before->lead->verdict != finding->verdict;
	int detail = is_first ? WHERE : OTHER_FINDING;
	if (finding->fault == FAULT_AMPLIFIED) {
		add_rounding(list, finding, label, report->verdict > VERDICT_UNKNOWN);
	} else {
		bool is_draws = finding->fault == FAULT_DRAWS;
		paragraphs_add(list, is_first ? ALWAYS : detail, label, "%s%s", finding->summary,
			       is_draws ? " That is expected, and there is nothing to fix." : "");
		paragraphs_add_own_line(list, is_draws ? BACKGROUND : detail, &finding->occasion);
	}
	bool is_grave = finding->verdict <= VERDICT_UNKNOWN || finding->concern > CONCERN_NONE;
	detail = is_grave || *finding->occasion.test ? detail : EVIDENCE;
	add_where(list, report, finding, detail);
	add_item(list, detail, group_others_in_words(group));
	if (finding->fault != FAULT_AMPLIFIED)
		add_evidence(list, finding, !before && is_grave);
}

// One of each sort, whatever its call.
static void add_open_entries(struct paragraphs *list, const struct report *report)
{
	auto_map struct map said = { 0 };
	foreach (note, report->unchecked) {
		auto_free char *key =
			xasprintf("%s %s %s", note->what, note->why, note->occasion.test);
		if (!note->essential || map_count(&said) == MOST_LISTED || !map_add(&said, key))
			continue;
		if (map_count(&said) == 1)
			paragraphs_add(list, ALWAYS, "unknown: ",
				       "some results could not be compared with eager's.");
		paragraphs_add_note(list, map_count(&said) == 1 ? WHERE : OTHER_FINDING, note);
	}
	if (map_count(&said) && !*report->run.trouble)
		add_item(list, MAIN,
			 xstrdup("Compare these with eager yourself. --allow unknown accepts a run"
				 " that has them."));
}

static void add_doubts(struct paragraphs *list, const struct report *report, bool running)
{
	const struct run *run = &report->run;
	const char *label = report->findings.count ? "incomplete: " : "unknown: ";
	size_t before = list->count;
	if (*run->trouble)
		paragraphs_add(list, ALWAYS, label, "%s", run->trouble);
	else if (!run->complete && !running)
		paragraphs_add(list, ALWAYS, label, "the run has not ended, or diverge was killed");
	add_open_entries(list, report);
	if (report->findings.count || list->count > before)
		return;
	if (running)
		paragraphs_add(list, ALWAYS, "", "No finding so far.");
	else if (report->verdict == VERDICT_NONE)
		paragraphs_add(list, ALWAYS, "none: ",
			       "no op is at fault, and the results are within tolerance.");
	else
		paragraphs_add(list, ALWAYS,
			       "unknown: ", "some results could not be compared with eager's.");
}

// "1 miscompile, 7 none"
static char *tally_in_words(const int64_t *counts)
{
	struct buffer words = { 0 };
	for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++)
		if (counts[verdict])
			buffer_printf(&words, "%s%s %s", words.length ? ", " : "",
				      text_count(counts[verdict]).text, verdict_name(verdict));
	return buffer_take(&words);
}

static int detail_of(enum verdict verdict)
{
	return verdict <= VERDICT_UNKNOWN ? OTHER_FINDING : EVIDENCE;
}

static void add_processes(struct paragraphs *list, const struct report *report)
{
	int64_t counts[VERDICT_COUNT] = { 0 };
	foreach (process, report->processes)
		counts[process->verdict]++;
	auto_free char *tally = tally_in_words(counts);
	auto_free char *shown = report_process_in_words(report);
	paragraphs_add(list, ALWAYS,
		       "processes: ", "%s. This is the report of %s. --process N gives another's.",
		       tally, shown);
	int listed = 0;
	for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++)
		foreach (process, report->processes)
			if (process->verdict == verdict && listed++ < MOST_LISTED)
				paragraphs_add_process(list, detail_of(verdict), process,
						       process->id == report_process(report));
}

static void add_ranks(struct paragraphs *list, const struct report *report)
{
	int64_t counts[VERDICT_COUNT] = { 0 };
	foreach (rank, report->ranks)
		counts[rank->verdict]++;
	auto_free char *tally = tally_in_words(counts);
	paragraphs_add(list, ALWAYS, "ranks: ", "%s. This is the report of rank %lld.", tally,
		       (long long)report->run.rank);
	int listed = 0;
	for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++)
		foreach (rank, report->ranks)
			if (rank->verdict == verdict && listed++ < MOST_LISTED)
				paragraphs_add_rank(list, detail_of(verdict), rank);
}

// An infinity on both sides may be a mask, so it gives way to anything else.
static bool is_plain_infinity(const struct not_finite *event)
{
	return !event->nan && event->compiled == event->eager;
}

static int gravity_of(const struct not_finite *event)
{
	return 4 * (event->place.call.phase == PHASE_FORWARD) + 2 * event->nan +
	       (event->compiled != event->eager);
}

// The first, and the last of those that are gravest.
static void add_not_finite(struct paragraphs *list, const struct report *report)
{
	const struct not_finite *first = NULL;
	const struct not_finite *last = NULL;
	foreach (event, report->not_finite) {
		if (!first || (is_plain_infinity(first) && !is_plain_infinity(event)))
			first = event;
		else if (!is_plain_infinity(event) &&
			 (!last || gravity_of(event) >= gravity_of(last)))
			last = event;
	}
	if (first)
		paragraphs_add_not_finite(list, report, first);
	if (last)
		paragraphs_add_not_finite(list, report, last);
	int64_t more = (int64_t)report->not_finite.count - (first != NULL) - (last != NULL);
	if (more)
		paragraphs_add(list, MAIN, PARAGRAPH_ITEM, "The full report has %s more.",
			       text_count(more).text);
}

// Beside a fault, the first difference may be only rounding, and must not seem to accuse its op.
static void add_first_divergence(struct paragraphs *list, const struct report *report)
{
	const struct divergence *first = report->first_divergence;
	if (first && (report->verdict != VERDICT_MISCOMPILE ||
		      first->place.op_index == place_or_nowhere(report->culprit)->op_index))
		paragraphs_add_first_divergence(list, BACKGROUND, report);
}

struct paragraphs answer_paragraphs(const struct report *report, bool running)
{
	struct paragraphs list = { 0 };
	add_not_finite(&list, report);
	auto_groups struct groups groups = groups_of(report);
	const struct group *before = NULL;
	int listed = 0;
	for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++) {
		foreach (group, groups) {
			if (group->lead->verdict != verdict ||
			    (listed++ >= MOST_LISTED && before->lead->verdict == verdict))
				continue;
			add_group(&list, report, group, before);
			before = group;
		}
		if (verdict == VERDICT_UNKNOWN)
			add_doubts(&list, report, running);
	}
	paragraphs_add_virtual(&list, &report->run);
	paragraphs_add_script_status(&list, MAIN, report);
	add_first_divergence(&list, report);
	if (report->processes.count)
		add_processes(&list, report);
	if (report->ranks.count)
		add_ranks(&list, report);
	return list;
}

static void add_count(struct buffer *words, int64_t count, const char *noun, const char *how)
{
	const char *plural = strcmp(noun, "pass") == 0 && count != 1 ? "es" : text_plural(count);
	if (count)
		buffer_printf(words, "%s%s %s%s%s", words->length ? ", " : "",
			      text_count(count).text, noun, plural, how);
}

static void add_unchecked(struct paragraphs *list, const struct report *report)
{
	auto_map struct map said = { 0 };
	auto_buffer struct buffer words = { 0 };
	foreach (note, report->unchecked)
		if (!note->essential && map_add(&said, note->what) &&
		    map_count(&said) <= MOST_NOTES)
			buffer_printf(&words, "%s%s%s%s", words.length ? "; " : "", note->what,
				      *note->place.op ? ", at " : "", note->place.op);
	if (map_count(&said) > MOST_NOTES)
		buffer_printf(&words, "; and more");
	if (words.length)
		paragraphs_add(list, MAIN, "not checked: ", "%s.", words.data);
}

void answer_add_checked(struct paragraphs *list, const struct report *report)
{
	const struct call_counts *calls = &report->run.calls;
	int64_t examined = calls->examined_again;
	int64_t ops = 0;
	const char *noun = "call";
	foreach (call, report->calls) {
		examined += call_is_finished(call);
		ops += call->ops_checked;
		noun = call->key.phase == PHASE_BACKWARD ? "pass" : noun;
	}
	auto_buffer struct buffer words = { 0 };
	add_count(&words, (int64_t)report->graphs.count, "graph", "");
	auto_free char *how =
		xasprintf(" op by op (%s op%s)", text_count(ops).text, text_plural(ops));
	add_count(&words, examined, noun, how);
	add_count(&words, calls->checked_at_outputs, noun, " at the outputs");
	add_count(&words, calls->raising, "call", " that raised as eager does");
	add_count(&words, calls->against_python, "call", " against your own Python");
	paragraphs_add(list, ALWAYS, ANSWER_CHECKED, "%s.", words.length ? words.data : "nothing");
	add_unchecked(list, report);
}

const struct finding *answer_lead(const struct report *report)
{
	auto_groups struct groups groups = groups_of(report);
	if (!groups.count)
		return NULL;
	const struct finding *lead = groups.items[0].lead;
	foreach (group, groups)
		if (lead->verdict == VERDICT_RNG && group->lead->concern > CONCERN_NONE)
			lead = group->lead;
	return lead;
}

const struct outline_call *answer_call(const struct report *report, const struct outline *outline)
{
	const struct finding *lead = answer_lead(report);
	const struct not_finite *event = list_at(report->not_finite, report->not_finite.count - 1);
	const struct outline_call *call = lead ? outline_find_call(outline, lead->call) : NULL;
	foreach (finding, report->findings)
		if (!call && finding->verdict <= VERDICT_UNKNOWN)
			call = outline_find_call(outline, finding->call);
	if (event && (!call || !lead || lead->verdict > VERDICT_UNKNOWN))
		call = outline_find_call(outline, event->place.call);
	if (call)
		return call;
	for (size_t i = 0; i < outline->n_calls; i++)
		if (!call || outline->calls[i].n_rows > call->n_rows)
			call = &outline->calls[i];
	return call;
}
