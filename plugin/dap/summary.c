#include "dap/summary.h"

#include "dap/references.h"
#include "report/words.h"
#include "util/buffer.h"
#include "util/text.h"

#include <string.h>
#include <sys/param.h>

char *summary_of_tensor(const json_t *entry)
{
	auto_free char *shape = numbers_in_words(field(entry, "shape"));
	auto_free char *wrong = wrong_in_words(entry);
	auto_free char *gap = error_in_words(field(entry, "max_abs"));
	struct buffer words = { 0 };
	buffer_printf(&words, "%s %s", field_string(entry, "dtype"), shape);
	if (field(entry, "max_abs"))
		buffer_printf(&words, ": %s%smax diff %s", wrong, *wrong ? " wrong, " : "", gap);
	return buffer_take(&words);
}

static void add_line(json_t *list, const char *name, const json_t *value, const json_t *at)
{
	auto_free char *place = at ? numbers_in_words(at) : NULL;
	auto_free char *figure = json_is_real(value)
					 ? error_in_words(value)
					 : xstrdup(text_count(json_integer_value(value)).text);
	auto_free char *words =
		xasprintf("%s%s%s", json_is_string(value) ? json_string_value(value) : figure,
			  at ? " at " : "", at ? place : "");
	if (value)
		json_array_append_new(list, variable_of_text(name, words));
}

json_t *summary_statistics(const json_t *entry)
{
	static const struct {
		const char *name;
		const char *key;
		const char *part; // of that field; or NULL
	} lines[] = {
		{ "wrong", "damage", "where" },
		{ "elements", "elements", NULL },
		{ "seen", "seen", NULL },
		{ "out of tolerance", "out_of_tolerance", NULL },
		{ "own error", "own_error", NULL },
		{ "max abs", "max_abs", NULL },
		{ "max rel", "max_rel", NULL },
		{ "max ULP", "max_ulp", NULL },
		{ "compiled from float64", "compiled_vs_float64", "max_abs" },
		{ "eager from float64", "eager_vs_float64", "max_abs" },
		{ "NaN mismatches", "nan_mismatches", NULL },
		{ "infinity mismatches", "inf_mismatches", NULL },
		{ "zero sign mismatches", "zero_sign_mismatches", NULL },
		{ "held", "held", NULL },
		{ "kernel", "kernel", NULL },
		{ "file", "path", NULL },
	};
	json_t *list = json_array();
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		const json_t *value = field(entry, lines[i].key);
		auto_free char *at = xasprintf("%s_at", lines[i].key);
		add_line(list, lines[i].name, lines[i].part ? field(value, lines[i].part) : value,
			 field(entry, at));
	}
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
