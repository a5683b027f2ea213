#include "report/explain.h"

#include "report/explanation.h"
#include "report/words.h"
#include "util/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
	MOST_OPS_NAMED = 8,
};

void say(struct explanation *account, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *line = xvasprintf(format, arguments);
	va_end(arguments);
	*list_add(account->evidence) = arena_text(account->arena, line);
}

static struct figure element(double value)
{
	struct figure figure;
	snprintf(figure.text, sizeof(figure.text), "%.9g", isnan(value) ? NAN : value);
	return figure;
}

static char *sizes_in_words(struct numbers sizes)
{
	return sizes.items ? numbers_in_words(sizes) : xstrdup("nothing");
}

static char *form_in_words(const struct form_value *value)
{
	return value->text ? xstrdup(value->text) : sizes_in_words(value->sizes);
}

static char *ops_in_words(struct places ops)
{
	struct buffer words = { 0 };
	for (size_t i = 0; i < ops.count && i < MOST_OPS_NAMED; i++) {
		auto_free char *op = place_in_words(&ops.items[i]);
		buffer_printf(&words, "%s%s", i ? ", " : "", op);
	}
	if (ops.count > MOST_OPS_NAMED)
		buffer_printf(&words, " and %zu more", ops.count - MOST_OPS_NAMED);
	return buffer_take(&words);
}

static void say_damage(struct explanation *account, const struct damage *damage,
		       const char *against)
{
	if (!damage)
		return;
	auto_free char *at = sizes_in_words(damage->worst_at);
	say(account, "Wrong: %s%s%s.", damage->where, *damage->stride ? "; " : "", damage->stride);
	say(account, "At %s the compiled side has %s, and %s %s (in float64, %s).", at,
	    element(damage->compiled).text, against, element(damage->eager).text,
	    element(damage->float64).text);
}

static const char *const proofs[] = {
	[PROOF_FLOAT64] = "with the graph that Inductor lowered run in float64, the error stays",
	[PROOF_STEP] =
		"in the kernel's own arithmetic, one step of it is wrong on that step's inputs",
	[PROOF_EXACT_SUM] =
		"on terms that add up exactly in any order, the kernel's sum is still wrong",
};

static void explain_values(struct explanation *account)
{
	struct places ops = account->finding->ops;
	buffer_printf(&account->summary, "%s gives wrong values from right inputs.",
		      account->culprit);
	say_damage(account, account->finding->damage, "eager on the same inputs");
	if (account->finding->proof)
		say(account, "That is small, but it is no rounding: %s.",
		    proofs[account->finding->proof]);
	if (ops.count > 1) {
		auto_free char *names = ops_in_words(ops);
		say(account, "The compiler merged these ops, so they were judged together: %s.",
		    names);
		if (place_or_nowhere(account->finding->culprit)->op_index !=
		    ops.items[ops.count - 1].op_index)
			say(account, "Eager gives the compiled values if %s has another number.",
			    account->culprit);
	}
}

static void explain_read(struct explanation *account)
{
	const struct wrong_read *read = account->finding->read;
	auto_free char *reader = place_in_words(read->read_by);
	auto_free char *writer = read->written_by ? place_in_words(read->written_by) : NULL;
	if (read->overwritten)
		buffer_printf(&account->summary,
			      "%s writes in place too early, so that in the same kernel ",
			      account->culprit);
	buffer_printf(&account->summary, "%s reads %s%s wrongly", reader,
		      writer ? "the result of " : "an input", writer ? writer : "");
	if (read->place.op_index != place_or_nowhere(read->written_by)->op_index) {
		auto_free char *view = place_in_words(&read->place);
		buffer_printf(&account->summary, ", through %s", view);
	}
	buffer_printf(&account->summary, ".");
	if (read->folded)
		buffer_printf(&account->summary,
			      " The index is one expression for every op from there to %s, so they"
			      " are judged together and the last is named.",
			      account->culprit);
	say_damage(account, read->damage, "what was written is");
}

static void explain_overwritten(struct explanation *account)
{
	buffer_printf(&account->summary,
		      "the result of %s is right when it is computed, and wrong when the script"
		      " receives it.",
		      account->culprit);
	say_damage(account, account->finding->damage, "what was computed is");
}

static void explain_view(struct explanation *account)
{
	buffer_printf(
		&account->summary,
		"%s gives a view of an input, and the compiled one shows other elements of it.",
		account->culprit);
	say_damage(account, account->finding->damage, "eager's view");
}

static void explain_lost_write(struct explanation *account)
{
	const struct finding *finding = account->finding;
	auto_free char *reader =
		finding->ops.count ? place_in_words(&finding->ops.items[finding->ops.count - 1])
				   : xstrdup("the script");
	buffer_printf(&account->summary,
		      "%s changes a tensor in place, and %s still gets the old values.",
		      account->culprit, reader);
	say(account, "The compiler has written to a copy. Look at the ops that gave it that "
		     "tensor: in eager they share memory.");
	say_damage(account, finding->damage, "eager");
}

static void explain_zero_sign(struct explanation *account)
{
	const struct source *source = list_at(account->finding->sources, 0);
	buffer_printf(&account->summary, "%s gives zeros or NaNs of another sign than in eager.",
		      account->culprit);
	say(account, "Those signs alone change an output by %s.",
	    figure(source ? source->effect : 0).text);
}

static void explain_form(struct explanation *account)
{
	const struct wrong_form *form = account->finding->form;
	enum fault fault = account->finding->fault;
	auto_free char *compiled = form_in_words(&form->compiled);
	auto_free char *eager = form_in_words(&form->eager);
	struct buffer *summary = &account->summary;
	buffer_printf(summary, "%s %lld ", form->role, (long long)form->position);
	if (fault == FAULT_INPUT_CHANGED)
		buffer_printf(summary, "is changed in place, and eager leaves it alone");
	else if (fault == FAULT_ALIAS)
		buffer_printf(summary, "shares memory with %s, and in eager with %s", compiled,
			      eager);
	else if (fault == FAULT_IDENTITY)
		buffer_printf(summary, "is the very same object as %s, and in eager it is not",
			      compiled);
	else if (fault == FAULT_NUMBER)
		buffer_printf(summary, "is %s, and in eager %s", compiled, eager);
	else
		buffer_printf(summary, "has %s %s, and in eager %s",
			      choice_name(&fault_type, fault), compiled, eager);
	if (account->finding->culprit)
		buffer_printf(summary, ". This begins at %s", account->culprit);
	buffer_printf(summary, ".");
}

static void explain_number(struct explanation *account)
{
	auto_free char *names = ops_in_words(account->finding->ops);
	if (account->finding->verdict == VERDICT_UNKNOWN)
		say(account, "It comes from a tensor's values, so rounding may have moved it.");
	if (*names && !account->finding->culprit)
		say(account, "These ops compute it: %s.", names);
}

static void explain_exception(struct explanation *account)
{
	const struct finding *finding = account->finding;
	const struct place *at = finding->at;
	buffer_printf(&account->summary, "%s raises an exception, and eager does not: %s",
		      finding->compiling ? "the compiler" : "the compiled code",
		      finding->exception);
	if (finding->culprit)
		say(account, "Dynamo was tracing %s.", account->culprit);
	if (at->line >= 0)
		say(account, "The compiled function was called at %s:%lld.", basename(at->file),
		    (long long)at->line);
}

static void explain_draws(struct explanation *account)
{
	buffer_printf(&account->summary, "%s draws other random numbers compiled than eager.",
		      account->culprit);
	if (!isnan(account->finding->own_error))
		say(account,
		    "Given the compiled draws, eager agrees. Later ops were checked with them.");
	else
		say(account,
		    "Eager could not be given the same draws, so this op's own result was not"
		    " checked. Later ops were checked with the compiled result.");
}

static void explain_captured(struct explanation *account)
{
	const struct finding *finding = account->finding;
	if (finding->difference) {
		explain_difference(account);
		return;
	}
	buffer_printf(&account->summary,
		      "%s gives a tensor that this line does not give with compilation off.",
		      account->culprit);
	say(account, "Captured: %s. With compilation off: %s.", finding->captured,
	    finding->uncompiled);
	say(account, "Both runs had the same inputs and agreed up to here, and an output differs.");
}

static void explain_unplaced(struct explanation *account)
{
	auto_free char *names = ops_in_words(account->finding->ops);
	buffer_printf(&account->summary,
		      "a result is further out than rounding explains, but the values between these"
		      " ops were not seen, so none is accused: %s.",
		      names);
	say_damage(account, account->finding->damage, "eager on the same inputs");
}

static void explain_unexplained(struct explanation *account)
{
	auto_free char *op = place_in_words(account->finding->at);
	buffer_printf(
		&account->summary,
		"an output is out of tolerance, and %s could be neither cleared nor accused%s%s.",
		op, *account->finding->why ? ": " : "", account->finding->why);
	say_damage(account, account->finding->damage, "eager on the same inputs");
}

static void say_configurations(struct explanation *account)
{
	struct configurations all = account->finding->configurations;
	struct buffer lists[2] = { 0 };
	size_t wrong = 0;
	foreach (each, all) {
		struct buffer *list = &lists[each->wrong];
		buffer_printf(list, "%s%s%s", list->length ? "; " : "", each->settings,
			      each->chosen ? " (chosen in this run)" : "");
		wrong += each->wrong;
	}
	if (wrong)
		say(account, "%zu of the autotuner's %zu configurations %s wrong: %s.", wrong,
		    all.count, wrong == 1 ? "is" : "are", lists[true].data);
	if (wrong && wrong < all.count)
		say(account, "Right on these inputs: %s.", lists[false].data);
	buffer_deinit(&lists[false]);
	buffer_deinit(&lists[true]);
}

static void explain_configuration(struct explanation *account)
{
	const struct finding *finding = account->finding;
	buffer_printf(&account->summary,
		      "%s gives wrong values if the autotuner chooses otherwise than in this run.",
		      finding->culprit ? account->culprit : finding->kernel);
	say_damage(account, finding->damage, "eager on the kernel's inputs");
	auto_free char *ops = ops_in_words(finding->ops);
	if (!finding->culprit && *ops)
		say(account, "Your ops in the kernel: %s.", ops);
}

static const char *const stages[] = {
	[STAGE_DYNAMO] = "Dynamo. The graph that it captured is wrong even when it is run eagerly",
	[STAGE_TRACING] =
		("a decomposition, or AOTAutograd. The graph that Inductor lowers is wrong, "
		 "and no pass touched this op"),
	[STAGE_PASS] =
		"a graph pass. One rewrote this op, and the graph that Inductor lowers is wrong",
	[STAGE_CODEGEN] =
		"Inductor's code generation. The graph that it lowers is right when run eagerly",
	[STAGE_CACHE] =
		"a stale kernel. The code came from a cache, and a fresh compile gives other code",
	[STAGE_BACKEND] = "the backend. The graph that Dynamo captured is right when run eagerly",
	[STAGE_REGISTRATION] =
		"the op's registration, and not the compiler, which relies on what is declared",
};

static void (*const explainers[FAULT_DEVICE + 1])(struct explanation *account) = {
	[FAULT_VALUES] = explain_values,
	[FAULT_READ] = explain_read,
	[FAULT_OVERWRITTEN] = explain_overwritten,
	[FAULT_VIEW] = explain_view,
	[FAULT_LOST_WRITE] = explain_lost_write,
	[FAULT_ZERO_SIGN] = explain_zero_sign,
	[FAULT_NUMBER] = explain_number,
	[FAULT_DRAWS] = explain_draws,
	[FAULT_AMPLIFIED] = explain_amplified,
	[FAULT_UNPLACED] = explain_unplaced,
	[FAULT_UNEXPLAINED] = explain_unexplained,
	[FAULT_CAPTURED] = explain_captured,
	[FAULT_EXCEPTION] = explain_exception,
	[FAULT_REGISTRATION] = explain_breach,
	[FAULT_CONFIGURATION] = explain_configuration,
};

static void explain_op(struct explanation *account)
{
	const struct finding *finding = account->finding;
	if (finding->form)
		explain_form(account);
	if (explainers[finding->fault])
		explainers[finding->fault](account);
	say_configurations(account);
	if (finding->stage == STAGE_TRACING && finding->difference)
		say(account, "Stage: AOTAutograd. The captured graph is right when run eagerly.");
	else if (finding->stage != STAGE_UNKNOWN)
		say(account, "Stage: %s.", stages[finding->stage]);
	if (!isnan(finding->float64_ratio))
		say(account,
		    "Against float64, the compiled output's RMS error is %s times eager's.",
		    figure(finding->float64_ratio).text);
	if (*finding->stray)
		say(account, "Also, %s", finding->stray);
	auto_free char *call = call_in_words(finding->call);
	if (finding->call.graph >= 0)
		say(account, "In %s%s%s.", call, *finding->kernel ? ", kernel " : "",
		    finding->kernel);
}

static void explain_kernel(struct explanation *account)
{
	const struct finding *finding = account->finding;
	if (finding->kernel_line >= 0)
		say(account, "Line %lld of the kernel: %s", (long long)finding->kernel_line,
		    finding->kernel_text);
	else
		say(account, "Its line in the kernel was not found.");
	if (finding->culprit)
		say(account, "That line belongs to %s.", account->culprit);
	auto_free char *ops = ops_in_words(finding->ops);
	if (*ops)
		say(account, "Your ops in the kernel: %s.", ops);
	if (finding->inputs_saved)
		say(account, "Its arguments, as they were at that moment, are in the capture's "
			     "launches folder.");
	else if (finding->verdict == VERDICT_CRASH)
		say(account, "Its arguments were not saved.");
	auto_free char *call = call_in_words(finding->call);
	if (*call)
		say(account, "In %s.", call);
}

void explain_finding(struct finding *finding, struct arena *arena)
{
	auto_free char *culprit = place_in_words(finding->culprit);
	struct explanation account = { .finding = finding, .culprit = culprit, .arena = arena };
	if (fault_is_of_kernel(finding->fault) && !explainers[finding->fault]) {
		explain_kernel(&account);
	} else {
		explain_op(&account);
		finding->summary = arena_text(arena, buffer_text(&account.summary));
	}
	struct texts said = account.evidence;
	finding->evidence =
		(struct texts){ arena_copy(arena, (void *)said.items, said.count, sizeof(char *)),
				said.count };
	free((void *)said.items);
	buffer_deinit(&account.summary);
}
