#include "verdict/alignment.h"

#include <math.h>

enum likeness {
	LIKE_NOTHING,
	LIKE_FORM,
	LIKE_NEAR,
	LIKE_SAME,
};

struct match {
	enum likeness likeness;
	int64_t at;
};

static enum likeness likeness(const struct fingerprint *a, const struct fingerprint *b)
{
	if (a->form != b->form || a->n_samples != b->n_samples)
		return LIKE_NOTHING;
	if (a->digest == b->digest)
		return LIKE_SAME;
	double squares = 0;
	double worst = 0;
	for (size_t i = 0; i < a->n_samples; i++) {
		double x = a->samples[i];
		double y = b->samples[i];
		if (isfinite(x) && isfinite(y)) {
			squares += y * y;
			worst = fmax(worst, fabs(x - y));
		} else if (x != y && !(isnan(x) && isnan(y))) {
			return LIKE_FORM;
		}
	}
	return worst <= a->tolerance * sqrt(squares / (double)a->n_samples) ? LIKE_NEAR : LIKE_FORM;
}

// An input may be anything that the uncompiled call used or made.
static struct match best_match(const struct fingerprint *wanted, const struct trace *among,
			       size_t from)
{
	struct match best = { LIKE_NOTHING, NOBODY };
	for (size_t i = from; i < among->count && best.likeness != LIKE_SAME; i++) {
		const struct fingerprint *other = &among->items[i];
		if (!wanted->is_input && (other->is_input || other->line != wanted->line))
			continue;
		enum likeness like = likeness(wanted, other);
		if (like > best.likeness || (like == best.likeness && like < LIKE_NEAR))
			best = (struct match){ like, (int64_t)i };
	}
	return best;
}

static bool ends_a_visit(const struct trace *trace, size_t at)
{
	return at + 1 == trace->count || trace->items[at + 1].is_input ||
	       trace->items[at + 1].line != trace->items[at].line;
}

static bool an_output_differs(const struct trace *captured, size_t from,
			      const struct trace *uncompiled)
{
	for (size_t i = from; i < captured->count; i++)
		if (captured->items[i].is_output &&
		    best_match(&captured->items[i], uncompiled, 0).likeness < LIKE_NEAR)
			return true;
	return false;
}

// The earliest tensor of the visit that ends at `last` from which on nothing matches.
static size_t start_of_damage(const struct trace *captured, size_t last,
			      const struct trace *uncompiled)
{
	size_t first = last;
	while (first > 0 && !ends_a_visit(captured, first - 1) &&
	       !captured->items[first - 1].is_input &&
	       best_match(&captured->items[first - 1], uncompiled, 0).likeness < LIKE_NEAR)
		first--;
	return first;
}

struct alignment align(const struct trace *captured, const struct trace *uncompiled)
{
	enum likeness so_far = LIKE_SAME;
	size_t from = 0;
	for (size_t i = 0; i < captured->count; i++) {
		const struct fingerprint *item = &captured->items[i];
		if (!item->is_input && !ends_a_visit(captured, i))
			continue;
		struct match match = best_match(item, uncompiled, item->is_input ? 0 : from);
		if (item->is_input || match.likeness >= LIKE_NEAR || match.at == NOBODY) {
			// A line with no tensor at all is code that runs only when compiled, or
			// NumPy.
			so_far = match.likeness < so_far ? match.likeness : so_far;
			from = !item->is_input && match.likeness == LIKE_SAME ? (size_t)match.at
									      : from;
			continue;
		}
		if (!an_output_differs(captured, i, uncompiled))
			break;
		// Rounding upstream can be amplified into other values, but not into another dtype.
		bool certain = so_far == LIKE_SAME ||
			       (so_far == LIKE_NEAR && match.likeness == LIKE_NOTHING);
		return (struct alignment){ certain ? ALIGNMENT_FAULT : ALIGNMENT_UNCLEAR,
					   (int64_t)start_of_damage(captured, i, uncompiled),
					   match.at };
	}
	return (struct alignment){ ALIGNMENT_AGREES, NOBODY, NOBODY };
}
