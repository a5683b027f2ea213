#include "element.h"

#include "report/numbers.h"
#include "util/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct {
	char mark;
	enum style style;
	const char *words;
} matches[] = {
	[MATCH_UNSEEN] = { '?', STYLE_FAINT, "not seen" },
	[MATCH_EQUAL] = { ' ', STYLE_PLAIN, "equal" },
	[MATCH_CLOSE] = { '~', STYLE_PLAIN, "within tolerance" },
	[MATCH_WRONG] = { '*', STYLE_WRONG, "wrong" },
	[MATCH_NOT_FINITE] = { '*', STYLE_WRONG, "wrong" },
};

char element_mark(enum match match)
{
	return matches[match].mark;
}

enum style element_style(enum match match)
{
	return matches[match].style;
}

long double element_value(const struct tensor *tensor, int64_t index)
{
	return dtype_read(tensor->dtype, tensor_element(tensor, index));
}

static struct number_text steps_in_words(double steps)
{
	struct number_text words;
	snprintf(words.text, sizeof(words.text), steps >= 10 && steps < 1e6 ? "%.0f" : "%.2g",
		 steps);
	return words;
}

static char *distance_in_words(const struct sides *sides, int64_t index, enum match match)
{
	if (match != MATCH_CLOSE && match != MATCH_WRONG)
		return xstrdup("");
	long double want = element_value(&sides->eager, index);
	double gap = fabs((double)(element_value(&sides->compiled, index) - want));
	if (gap == 0 && sides->parts == 1)
		return xstrdup("the signs of zero differ");
	if (sides->dtype->kind == DTYPE_INTEGER)
		return xasprintf("off by %.0f", gap);
	double steps = gap / dtype_ulp(sides->dtype, (double)want);
	double allowed = sides->tolerance.atol + sides->tolerance.rtol * fabs((double)want);
	return xasprintf("off by %.3g, %s ULP; tolerance %.2g", gap, steps_in_words(steps).text,
			 allowed);
}

// The bits that differ from `other`'s are underlined.
static void draw_bits(struct pen *pen, const struct tensor *tensor, const struct tensor *other,
		      int64_t index)
{
	const char *bytes = tensor_element(tensor, index);
	struct number_text bits = number_bits(tensor->dtype, bytes);
	if ((int)strlen(bits.text) > pen->end - pen->x) {
		pen_put(pen, STYLE_FAINT, "0x");
		for (size_t i = tensor->dtype->size; i-- > 0;)
			pen_printf(pen, STYLE_PLAIN, "%02x", (unsigned char)bytes[i]);
		return;
	}
	struct number_text others =
		other->dtype == tensor->dtype
			? number_bits(other->dtype, tensor_element(other, index))
			: bits;
	for (size_t i = 0; bits.text[i]; i++)
		pen_printf(pen, bits.text[i] == others.text[i] ? STYLE_FAINT : STYLE_CHANGED, "%c",
			   bits.text[i]);
}

static void draw_value(struct pen *pen, const char *name, const struct tensor *tensor,
		       int64_t index)
{
	pen_printf(pen, STYLE_FAINT, " %-9s", name);
	pen_field(pen, STYLE_PLAIN, -25,
		  number_in_full(tensor->dtype, element_value(tensor, index)).text);
}

static void draw_float64(struct pen pen, const struct sides *sides, int64_t index)
{
	draw_value(&pen, "float64", &sides->float64, index);
	long double exact = element_value(&sides->float64, index);
	double step = dtype_ulp(sides->dtype, (double)exact);
	double eager = fabs((double)(element_value(&sides->eager, index) - exact)) / step;
	double compiled = fabs((double)(element_value(&sides->compiled, index) - exact)) / step;
	if (isfinite(eager) && isfinite(compiled))
		pen_printf(&pen, STYLE_FAINT, "ULP from it: eager %s, compiled %s",
			   steps_in_words(eager).text, steps_in_words(compiled).text);
}

void element_draw(const struct sides *sides, int64_t index, struct area area)
{
	enum match match = sides_match_one(sides, index);
	auto_free char *at = index_in_words(&sides->compiled, index);
	auto_free char *title = xasprintf("%s %s", at, matches[match].words);
	auto_free char *distance = distance_in_words(sides, index, match);
	struct pen pen = area_next_pen(&area);
	pen_rule(&pen, title, distance);
	pen = area_next_pen(&area);
	draw_value(&pen, "eager", &sides->eager, index);
	draw_bits(&pen, &sides->eager, &sides->eager, index);
	pen = area_next_pen(&area);
	if (match != MATCH_UNSEEN) {
		draw_value(&pen, "compiled", &sides->compiled, index);
		draw_bits(&pen, &sides->compiled, &sides->eager, index);
	}
	if (sides->float64.dtype && match != MATCH_UNSEEN)
		draw_float64(area_next_pen(&area), sides, index);
}
