#include "dap/summary.h"

#include "dap/references.h"
#include "report/words.h"
#include "util/buffer.h"
#include "util/text.h"

#include <math.h>
#include <sys/param.h>

char *summary_of_tensor(const struct tensor_record *tensor)
{
	auto_free char *shape = numbers_in_words(tensor->shape);
	auto_free char *wrong = wrong_in_words(tensor);
	auto_free char *gap = error_in_words(tensor->max_abs);
	struct buffer words = { 0 };
	buffer_printf(&words, "%s %s", tensor->dtype, shape);
	if (!isnan(tensor->max_abs))
		buffer_printf(&words, ": %s%smax diff %s", wrong, *wrong ? " wrong, " : "", gap);
	return buffer_take(&words);
}

// These leave out what is unset.

static void add_text(json_t *list, const char *name, const char *text)
{
	if (*text)
		json_array_append_new(list, variable_of_text(name, text));
}

static void add_count(json_t *list, const char *name, int64_t count)
{
	add_text(list, name, text_count(count).text);
}

// `at` may be NULL.
static void add_error(json_t *list, const char *name, double error, const struct numbers *at)
{
	if (isnan(error))
		return;
	auto_free char *figure = error_in_words(error);
	auto_free char *index = at && at->items ? numbers_in_words(*at) : NULL;
	auto_free char *words = index ? xasprintf("%s at %s", figure, index) : take(figure);
	add_text(list, name, words);
}

json_t *summary_statistics(const struct tensor_record *tensor)
{
	json_t *list = json_array();
	if (tensor->damage)
		add_text(list, "wrong", tensor->damage->where);
	add_count(list, "elements", tensor->elements);
	add_count(list, "seen", tensor->seen);
	add_count(list, "out of tolerance", tensor->out_of_tolerance);
	add_error(list, "own error", tensor->own_error, NULL);
	add_error(list, "max abs", tensor->max_abs, &tensor->max_abs_at);
	add_error(list, "max rel", tensor->max_rel, &tensor->max_rel_at);
	add_error(list, "max ULP", tensor->max_ulp, &tensor->max_ulp_at);
	if (tensor->compiled_vs_float64)
		add_error(list, "compiled from float64", tensor->compiled_vs_float64->max_abs,
			  NULL);
	if (tensor->eager_vs_float64)
		add_error(list, "eager from float64", tensor->eager_vs_float64->max_abs, NULL);
	add_count(list, "NaN mismatches", tensor->nan_mismatches);
	add_count(list, "infinity mismatches", tensor->inf_mismatches);
	add_count(list, "zero sign mismatches", tensor->zero_sign_mismatches);
	add_text(list, "held", choice_name(&held_type, tensor->held));
	add_text(list, "kernel", tensor->kernel);
	add_text(list, "file", tensor->path);
	return list;
}

struct ranked {
	enum match match;
	double gap;
	int64_t index;
};

static bool is_worse(const struct ranked *a, const struct ranked *b)
{
	return a->match != b->match ? a->match > b->match : a->gap > b->gap;
}

size_t summary_worst(const struct sides *sides, int64_t *ret)
{
	struct ranked best[SUMMARY_WORST + 1];
	size_t found = 0;
	enum match matches[SIDES_BLOCK];
	double gaps[SIDES_BLOCK];
	for (int64_t start = 0, total = tensor_count(&sides->compiled); start < total;
	     start += SIDES_BLOCK) {
		size_t count = (size_t)MIN(total - start, SIDES_BLOCK);
		sides_match(sides, start, count, matches, gaps);
		for (size_t i = 0; i < count; i++) {
			if (matches[i] < MATCH_CLOSE)
				continue;
			struct ranked next = { matches[i], gaps[i], start + (int64_t)i };
			size_t at = found;
			for (; at > 0 && is_worse(&next, &best[at - 1]); at--)
				best[at] = best[at - 1];
			best[at] = next;
			found += found < SUMMARY_WORST;
		}
	}
	for (size_t i = 0; i < found; i++)
		ret[i] = best[i].index;
	return found;
}
