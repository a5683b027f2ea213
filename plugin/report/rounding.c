#include "report/rounding.h"

#include "report/explanation.h"
#include "report/words.h"
#include "util/text.h"

#include <float.h>
#include <math.h>

// Errors within this factor of each other are called alike.
#define ALIKE 1.2

const char *rounding_conclusion(const struct finding *finding)
{
	static const char *const conclusions[] = {
		[CONCERN_UNKNOWN] = ".",
		[CONCERN_NONE] = ", and there is nothing to fix.",
		[CONCERN_LESS_ACCURATE] =
			(", but the compiled result is less accurate than eager's."
			 " That needs a fix if you rely on those digits."),
		[CONCERN_STEEP] =
			(", but one op magnifies rounding. If the difference matters to you,"
			 " the fix belongs in the model."),
		[CONCERN_UNSTABLE] = (", but rounding alone changes the result outright."
				      " The fix belongs in the model."),
		[CONCERN_NOT_FINITE] = (", but a rounding decides whether the result is finite."
					" The fix belongs in the model."),
	};
	return conclusions[finding->concern];
}

char *rounding_accuracy(const struct finding *finding)
{
	double ratio = finding->float64_ratio;
	if (isnan(ratio))
		return xstrdup("");
	const char *nearer = "Both sides are about as near float64";
	if (ratio > ALIKE)
		nearer = "Eager is nearer float64";
	else if (ratio * ALIKE < 1)
		nearer = "Compiled is nearer float64";
	return xasprintf("%s: the compiled error is %s times eager's.", nearer, figure(ratio).text);
}

char *rounding_size(const struct finding *finding)
{
	struct buffer words = { 0 };
	const char *what = finding->call.phase == PHASE_BACKWARD ? "gradients" : "outputs";
	if (finding->concern == CONCERN_NOT_FINITE)
		return xstrdup("");
	if (finding->output_difference > 0)
		buffer_printf(&words, "The %s differ by up to %s. ", what,
			      figure(finding->output_difference).text);
	if (!isnan(finding->noise_floor))
		buffer_printf(&words,
			      "One unit in the last place of the inputs moves eager's own by %s%s.",
			      figure(finding->noise_floor).text,
			      concern_is_noise(finding->output_difference, finding->noise_floor)
				      ? ", so eager is no steadier itself"
				      : "");
	return buffer_take(&words);
}

char *rounding_top1(const struct finding *finding)
{
	const struct logits *logits = finding->logits;
	if (!logits)
		return xstrdup("");
	const struct place *place = &logits->place;
	auto_free char *name =
		*place->module ? text_printable(place->module) : place_in_words(place);
	return xasprintf(
		"With the result of %s read as logits, top-1 agrees at %s of %s position%s.", name,
		text_count(logits->top1_agrees).text, text_count(logits->positions).text,
		text_plural(logits->positions));
}

char *rounding_growth(const struct finding *finding)
{
	auto_free char *amplifier = place_in_words(finding->culprit);
	const char *cause =
		finding->verdict == VERDICT_PRECISION
			? "kernels round to float16 or bfloat16 in other places than eager, and "
			: "";
	if (finding->gain > 1)
		return xasprintf("%s%s turns a difference of %s into %s, a gain of %s.", cause,
				 amplifier, figure(finding->difference_in).text,
				 figure(finding->difference_out).text, figure(finding->gain).text);
	return xasprintf("%sthe difference grows most at %s.", cause, amplifier);
}

char *rounding_source(const struct source *source, bool main)
{
	auto_free char *op = place_in_words(&source->place);
	auto_buffer struct buffer how = { 0 };
	int64_t unseen = source->unseen_ops;
	if (unseen)
		buffer_printf(&how, "with %lld unseen op%s before it ", (long long)unseen,
			      text_plural(unseen));
	if (source->rounding == NARROWING_SKIPPED)
		buffer_printf(&how, "is not rounded to float16 or bfloat16 as it is in eager");
	else if (source->rounding == NARROWING_ADDED)
		buffer_printf(&how, "is rounded to float16 or bfloat16 more often than in eager");
	else
		buffer_printf(&how, "differs by %s on the same inputs",
			      figure(source->own_error).text);
	if (source->cause == CAUSE_TF32)
		buffer_printf(&how, " (it may use TF32, which keeps 11 bits of each factor)");
	else if (source->cause == CAUSE_ATOMIC)
		buffer_printf(&how, " (its atomic additions come in no fixed order)");
	if (source->less_accurate)
		buffer_printf(
			&how,
			", and is less accurate compiled than eager (RMS error %s against %s)",
			figure(source->compiled_rms).text, figure(source->eager_rms).text);
	auto_free char *effect =
		source->effect >= DBL_MAX
			? xstrdup("decides whether the output is finite")
			: xasprintf("changes the output by %s", figure(source->effect).text);
	return xasprintf("%s: %s %s. Alone, that %s.", main ? "Main source" : "Source", op,
			 how.data, effect);
}

void explain_amplified(struct explanation *account)
{
	const struct finding *finding = account->finding;
	auto_free char *growth = rounding_growth(finding);
	buffer_printf(&account->summary, "no op is miscompiled; %s", growth);
	foreach (source, finding->sources) {
		auto_free char *words = rounding_source(source, source == finding->sources.items);
		say(account, "%s", words);
	}
	if (!finding->sources.count && finding->call.phase == PHASE_BACKWARD)
		say(account, "The difference comes from rounding in the forward pass.");
	int64_t unmeasured = finding->sources_unmeasured;
	if (unmeasured)
		say(account, "The effect of %s more op%s was not measured.",
		    text_count(unmeasured).text, text_plural(unmeasured));
	if (!isnan(finding->noise_floor))
		say(account,
		    "Noise floor: moving eager's inputs by one unit in the last place changes its"
		    " own output by %s.",
		    figure(finding->noise_floor).text);
	auto_free char *top1 = rounding_top1(finding);
	if (*top1)
		say(account, "%s", top1);
	say(account, "Every op is right to within rounding%s", rounding_conclusion(finding));
}
