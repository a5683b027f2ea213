#include "report/explain.h"

#include "report/words.h"
#include "util/buffer.h"
#include "util/text.h"

#include <float.h>
#include <string.h>

enum {
	MOST_OPS_NAMED = 8,
};

struct account {
	const json_t *finding;
	const char *culprit;
	struct buffer summary;
	json_t *evidence;
};

static void say(struct account *account, const char *format, ...) PRINTF_LIKE(2, 3);

static void say(struct account *account, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	auto_free char *line = xvasprintf(format, arguments);
	va_end(arguments);
	json_array_append_new(account->evidence, json_text(line));
}

struct figure {
	char text[32];
};

static struct figure figure(const json_t *object, const char *key, int digits)
{
	struct figure figure;
	const json_t *value = field(object, key);
	if (json_is_string(value))
		snprintf(figure.text, sizeof(figure.text), "%s", json_string_value(value));
	else if (json_number_value(value) >= DBL_MAX)
		snprintf(figure.text, sizeof(figure.text), "NaN or infinity");
	else
		snprintf(figure.text, sizeof(figure.text), "%.*g", digits,
			 json_number_value(value));
	return figure;
}

// A dtype's name, or a list of sizes.
static char *plain(const json_t *value)
{
	if (json_is_string(value))
		return xstrdup(json_string_value(value));
	return value ? json_dumps(value, JSON_ENCODE_ANY) : xstrdup("nothing");
}

static char *ops_in_words(const json_t *ops)
{
	struct buffer words = { 0 };
	size_t count = json_array_size(ops);
	for (size_t i = 0; i < count && i < MOST_OPS_NAMED; i++) {
		auto_free char *op = place_in_words(json_array_get(ops, i));
		buffer_printf(&words, "%s%s", i ? ", " : "", op);
	}
	if (count > MOST_OPS_NAMED)
		buffer_printf(&words, " and %zu more", count - MOST_OPS_NAMED);
	return buffer_take(&words);
}

static void say_damage(struct account *account, const json_t *damage, const char *against)
{
	if (!damage)
		return;
	auto_free char *at = plain(field(damage, "worst_at"));
	say(account, "Wrong: %s%s%s.", field_string(damage, "where"),
	    field(damage, "stride") ? "; " : "", field_string(damage, "stride"));
	say(account, "At %s the compiled side has %s, and %s %s (in float64, %s).", at,
	    figure(damage, "compiled", 9).text, against, figure(damage, "eager", 9).text,
	    figure(damage, "float64", 9).text);
}

static void explain_values(struct account *account)
{
	const json_t *ops = field(account->finding, "ops");
	buffer_printf(&account->summary, "%s gives wrong values from right inputs.",
		      account->culprit);
	say_damage(account, field(account->finding, "damage"), "eager on the same inputs");
	if (json_array_size(ops) > 1) {
		auto_free char *names = ops_in_words(ops);
		say(account, "The compiler merged these ops, so they were judged together: %s.",
		    names);
	}
}

static void explain_read(struct account *account)
{
	const json_t *read = field(account->finding, "read");
	auto_free char *reader = place_in_words(field(read, "read_by"));
	auto_free char *writer =
		field(read, "written_by") ? place_in_words(field(read, "written_by")) : NULL;
	buffer_printf(&account->summary, "%s reads %s%s wrongly", reader,
		      writer ? "the result of " : "an input", writer ? writer : "");
	if (!json_equal(field(read, "op_index"), field(field(read, "written_by"), "op_index"))) {
		auto_free char *view = place_in_words(read);
		buffer_printf(&account->summary, ", through %s", view);
	}
	buffer_printf(&account->summary, ".");
	if (field_flag(read, "folded"))
		buffer_printf(&account->summary,
			      " The index is one expression for every op from there to %s, so they"
			      " are judged together and the last is named.",
			      account->culprit);
	say_damage(account, field(read, "damage"), "what was written is");
}

static void explain_overwritten(struct account *account)
{
	buffer_printf(&account->summary,
		      "the result of %s is right when it is computed, and wrong when the script"
		      " receives it.",
		      account->culprit);
	say_damage(account, field(account->finding, "damage"), "what was computed is");
}

static void explain_zero_sign(struct account *account)
{
	const json_t *source = json_array_get(field(account->finding, "sources"), 0);
	buffer_printf(&account->summary, "%s gives zeros of the wrong sign.", account->culprit);
	say(account, "Those signs alone change an output by %s.", figure(source, "effect", 2).text);
}

static void explain_form(struct account *account)
{
	const json_t *form = field(account->finding, "form");
	const char *fault = field_string(account->finding, "fault");
	auto_free char *compiled = plain(field(form, "compiled"));
	auto_free char *eager = plain(field(form, "eager"));
	struct buffer *summary = &account->summary;
	buffer_printf(summary, "%s %lld ", field_string(form, "role"),
		      (long long)field_integer(form, "position", 0));
	if (strcmp(fault, "input_changed") == 0)
		buffer_printf(summary, "is changed in place, and eager leaves it alone");
	else if (strcmp(fault, "alias") == 0)
		buffer_printf(summary, "shares memory with %s, and in eager with %s", compiled,
			      eager);
	else if (strcmp(fault, "identity") == 0)
		buffer_printf(summary, "is the very same object as %s, and in eager it is not",
			      compiled);
	else if (strcmp(fault, "number") == 0)
		buffer_printf(summary, "is %s, and in eager %s", compiled, eager);
	else
		buffer_printf(summary, "has %s %s, and in eager %s", fault, compiled, eager);
	if (field(account->finding, "culprit"))
		buffer_printf(summary, ". This begins at %s", account->culprit);
	buffer_printf(summary, ".");
}

static void explain_number(struct account *account)
{
	auto_free char *names = ops_in_words(field(account->finding, "ops"));
	if (strcmp(field_string(account->finding, "verdict"), "unknown") == 0)
		say(account, "It comes from a tensor's values, so rounding may have moved it.");
	if (*names && !field(account->finding, "culprit"))
		say(account, "These ops compute it: %s.", names);
}

static void explain_exception(struct account *account)
{
	const json_t *finding = account->finding;
	const json_t *at = field(finding, "at");
	buffer_printf(&account->summary, "%s raises an exception, and eager does not: %s",
		      field_flag(finding, "compiling") ? "the compiler" : "the compiled code",
		      field_string(finding, "exception"));
	if (field(at, "line"))
		say(account, "The compiled function was called at %s:%lld.",
		    basename(field_string(at, "file")), (long long)field_integer(at, "line", 0));
}

static void explain_draws(struct account *account)
{
	buffer_printf(&account->summary, "%s draws other random numbers compiled than eager.",
		      account->culprit);
	if (field(account->finding, "own_error"))
		say(account,
		    "Given the compiled draws, eager agrees. Later ops were checked with them.");
	else
		say(account,
		    "Eager could not be given the same draws, so this op's own result was not"
		    " checked. Later ops were checked with the compiled result.");
}

static void say_source(struct account *account, const json_t *source, bool main)
{
	auto_free char *op = place_in_words(source);
	const char *rounding = field_string(source, "rounding");
	auto_buffer struct buffer how = { 0 };
	int64_t unseen = field_integer(source, "unseen_ops", 0);
	if (unseen)
		buffer_printf(&how, "with %lld unseen op%s before it ", (long long)unseen,
			      text_plural(unseen));
	if (strcmp(rounding, "skipped") == 0)
		buffer_printf(&how, "is not rounded to float16 or bfloat16 as it is in eager");
	else if (strcmp(rounding, "added") == 0)
		buffer_printf(&how, "is rounded to float16 or bfloat16 more often than in eager");
	else
		buffer_printf(&how, "differs by %s on the same inputs",
			      figure(source, "own_error", 2).text);
	if (strcmp(field_string(source, "cause"), "tf32") == 0)
		buffer_printf(&how, " (it may use TF32, which keeps 11 bits of each factor)");
	else if (strcmp(field_string(source, "cause"), "atomic") == 0)
		buffer_printf(&how, " (its atomic additions come in no fixed order)");
	if (field_flag(source, "less_accurate"))
		buffer_printf(
			&how,
			", and is less accurate compiled than eager (RMS error %s against %s)",
			figure(source, "compiled_rms", 2).text,
			figure(source, "eager_rms", 2).text);
	say(account, "%s: %s %s. Alone, that changes the output by %s.",
	    main ? "Main source" : "Source", op, how.data, figure(source, "effect", 2).text);
}

static void explain_amplified(struct account *account)
{
	const json_t *finding = account->finding;
	buffer_printf(&account->summary, "no op is miscompiled; ");
	if (strcmp(field_string(finding, "verdict"), "precision") == 0)
		buffer_printf(
			&account->summary,
			"kernels round to float16 or bfloat16 in other places than eager, and ");
	if (field_number(finding, "gain") > 1)
		buffer_printf(
			&account->summary, "%s turns a difference of %s into %s, a gain of %s.",
			account->culprit, figure(finding, "difference_in", 2).text,
			figure(finding, "difference_out", 2).text, figure(finding, "gain", 2).text);
	else
		buffer_printf(&account->summary, "the difference grows most at %s.",
			      account->culprit);

	size_t i;
	json_t *source;
	json_array_foreach (field(finding, "sources"), i, source)
		say_source(account, source, i == 0);
	if (!json_array_size(field(finding, "sources")) &&
	    strcmp(field_string(finding, "phase"), "backward") == 0)
		say(account, "The difference comes from rounding in the forward pass.");
	int64_t unmeasured = field_integer(finding, "sources_unmeasured", 0);
	if (unmeasured)
		say(account, "The effect of %s more op%s was not measured.",
		    text_count(unmeasured).text, text_plural(unmeasured));
	if (field(finding, "noise_floor"))
		say(account,
		    "Noise floor: moving eager's inputs by one unit in the last place changes its"
		    " own output by %s.",
		    figure(finding, "noise_floor", 2).text);
}

static void explain_captured(struct account *account)
{
	const json_t *finding = account->finding;
	buffer_printf(&account->summary,
		      "%s gives a tensor that this line does not give with compilation off.",
		      account->culprit);
	say(account, "Captured: %s. With compilation off: %s.", field_string(finding, "captured"),
	    field_string(finding, "uncompiled"));
	say(account, "Both runs had the same inputs and agreed up to here, and an output differs.");
}

static void explain_unplaced(struct account *account)
{
	auto_free char *names = ops_in_words(field(account->finding, "ops"));
	buffer_printf(&account->summary,
		      "a result is further out than rounding explains, but the values between these"
		      " ops were not seen, so none is accused: %s.",
		      names);
	say_damage(account, field(account->finding, "damage"), "eager on the same inputs");
}

static void explain_unexplained(struct account *account)
{
	auto_free char *op = place_in_words(field(account->finding, "at"));
	buffer_printf(
		&account->summary,
		"an output is out of tolerance, and %s could be neither cleared nor accused%s%s.",
		op, field(account->finding, "why") ? ": " : "",
		field_string(account->finding, "why"));
	say_damage(account, field(account->finding, "damage"), "eager on the same inputs");
}

static const struct {
	const char *fault;
	void (*explain)(struct account *account);
} explainers[] = {
	{ "values", explain_values },		{ "read", explain_read },
	{ "overwritten", explain_overwritten }, { "zero_sign", explain_zero_sign },
	{ "captured", explain_captured },	{ "draws", explain_draws },
	{ "amplified", explain_amplified },	{ "unplaced", explain_unplaced },
	{ "unexplained", explain_unexplained }, { "number", explain_number },
	{ "exception", explain_exception },
};

static const struct {
	const char *stage;
	const char *words;
} stages[] = {
	{ "dynamo", "Dynamo. The graph that it captured is wrong even when it is run eagerly" },
	{ "tracing", "a decomposition, or AOTAutograd. The graph that Inductor lowers is wrong, "
		     "and no pass touched this op" },
	{ "pass",
	  "a graph pass. One rewrote this op, and the graph that Inductor lowers is wrong" },
	{ "codegen",
	  "Inductor's code generation. The graph that it lowers is right when run eagerly" },
	{ "cache",
	  "a stale kernel. The code came from a cache, and a fresh compile gives other code" },
};

void explain_finding(json_t *finding)
{
	auto_free char *culprit = place_in_words(field(finding, "culprit"));
	struct account account = { .finding = finding,
				   .culprit = culprit,
				   .evidence = json_array() };
	if (field(finding, "form"))
		explain_form(&account);
	for (size_t i = 0; i < ARRAY_SIZE(explainers); i++)
		if (strcmp(explainers[i].fault, field_string(finding, "fault")) == 0)
			explainers[i].explain(&account);
	for (size_t i = 0; i < ARRAY_SIZE(stages); i++)
		if (strcmp(stages[i].stage, field_string(finding, "stage")) == 0)
			say(&account, "Stage: %s.", stages[i].words);
	if (field(finding, "float64_ratio"))
		say(&account,
		    "Against float64, the compiled output's RMS error is %s times eager's.",
		    figure(finding, "float64_ratio", 2).text);
	if (field(finding, "stray"))
		say(&account, "Also, %s", field_string(finding, "stray"));
	auto_free char *call = call_in_words(finding);
	say(&account, "In %s%s%s.", call, field(finding, "kernel") ? ", kernel " : "",
	    field_string(finding, "kernel"));

	auto_free char *summary = buffer_take(&account.summary);
	json_object_set_new(finding, "summary", json_text(summary));
	json_object_set_new(finding, "evidence", account.evidence);
}

void explain_kernel_finding(json_t *finding)
{
	struct account account = { .finding = finding, .evidence = field(finding, "evidence") };
	if (field(finding, "kernel_line"))
		say(&account, "Line %lld of the kernel: %s",
		    (long long)field_integer(finding, "kernel_line", 0),
		    field_string(finding, "kernel_text"));
	else
		say(&account, "Its line in the kernel was not found.");
	auto_free char *culprit = place_in_words(field(finding, "culprit"));
	if (field(finding, "culprit"))
		say(&account, "That line belongs to %s.", culprit);
	auto_free char *ops = ops_in_words(field(finding, "ops"));
	if (*ops)
		say(&account, "Your ops in the kernel: %s.", ops);
	if (field_flag(finding, "inputs_saved"))
		say(&account, "Its arguments, as they were at that moment, are in the capture's "
			      "launches folder.");
	else if (strcmp(field_string(finding, "verdict"), "crash") == 0)
		say(&account, "Its arguments were not saved.");
	auto_free char *call = call_in_words(finding);
	if (*call)
		say(&account, "In %s.", call);
}
