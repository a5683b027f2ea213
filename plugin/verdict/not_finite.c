#include "verdict/not_finite.h"

#include "tensor/compare.h"
#include "util/alloc.h"

enum {
	N_KINDS = 8,
};

// A graver kind has a greater number.
static unsigned number_of(struct not_finite_kind kind)
{
	return (kind.one_sided ? 4U : 0) | (kind.nan ? 2U : 0) | (kind.forward ? 1U : 0);
}

bool not_finite_is_news(struct not_finite_history history, struct not_finite_kind kind)
{
	for (unsigned old = 0; old < N_KINDS; old++)
		if (history.kinds & 1U << old && !(number_of(kind) & ~old))
			return false;
	return true;
}

void not_finite_remember(struct not_finite_history *history, struct not_finite_kind kind)
{
	history->kinds |= 1U << number_of(kind);
}

// Some kinds of value, on one side.
struct sought {
	unsigned holds;
	bool in_eager;
};

static bool has(const struct evidence *evidence, struct sought sought)
{
	return (sought.in_eager ? evidence->eager_holds : evidence->compiled_holds) & sought.holds;
}

static bool begins_at(const struct evidence_list *list, int64_t tensor, struct sought sought)
{
	foreach (input, list->items[tensor].inputs)
		if (has(&list->items[*input], sought))
			return false;
	return has(&list->items[tensor], sought);
}

bool not_finite_may_begin(const struct evidence_list *list, int64_t tensor)
{
	return begins_at(list, tensor, (struct sought){ .holds = HOLDS_NAN }) ||
	       (begins_at(list, tensor, (struct sought){ .holds = HOLDS_INFINITY }) &&
		!list->items[tensor].fills);
}

// Follows it back from `tensor`, which need not have it itself.
static int64_t find_origin(const struct evidence_list *list, int64_t tensor, struct sought sought)
{
	auto_free bool *marks = xcalloc(list->count, sizeof(*marks));
	marks[tensor] = true;
	int64_t origin = NOBODY;
	for (int64_t at = tensor; at >= 0; at--) {
		const struct evidence *evidence = &list->items[at];
		if (!marks[at])
			continue;
		foreach (input, evidence->inputs)
			marks[*input] |= has(&list->items[*input], sought);
		bool is_meant = sought.holds == HOLDS_INFINITY &&
				(evidence->fills || evidence->given_holds & HOLDS_INFINITY);
		if (begins_at(list, at, sought) && !is_meant)
			origin = at;
	}
	return origin;
}

static bool trace_output(const struct evidence_list *list, int64_t output, unsigned holds,
			 struct not_finite_trace *trace)
{
	const struct evidence *end = &list->items[output];
	trace->compiled = end->compiled_holds & holds;
	trace->eager = end->eager_holds & holds;
	if (!trace->compiled && !trace->eager)
		return false;
	struct sought sought = { holds, !trace->compiled };
	trace->origin = find_origin(list, output, sought);
	if (trace->origin == NOBODY)
		return false;
	const struct evidence *origin = &list->items[trace->origin];
	trace->kind.nan = holds == HOLDS_NAN;
	// The other side's infinities may all be a mask's.
	if (!trace->kind.nan && trace->compiled && end->not_finite)
		trace->eager &= (origin->eager_holds & holds) != 0;
	trace->kind.one_sided = trace->compiled != trace->eager;
	trace->given = origin->given_holds & holds;
	sought.holds = HOLDS_INFINITY;
	int64_t infinity = trace->kind.nan ? find_origin(list, trace->origin, sought) : NOBODY;
	trace->infinity = infinity == trace->origin ? NOBODY : infinity;
	return true;
}

static bool comes_before(const struct not_finite_trace *trace, const struct not_finite_trace *other)
{
	if (number_of(trace->kind) != number_of(other->kind))
		return number_of(trace->kind) > number_of(other->kind);
	return trace->origin < other->origin;
}

bool not_finite_find(const struct evidence_list *list, struct not_finite_history history,
		     bool forward, struct not_finite_trace *ret)
{
	static const unsigned kinds[] = { HOLDS_NAN, HOLDS_INFINITY };
	bool found = false;
	for (size_t i = 0; i < list->count; i++) {
		for (size_t k = 0; k < ARRAY_SIZE(kinds); k++) {
			struct not_finite_trace trace = { .kind.forward = forward };
			if (list->items[i].kind == EVIDENCE_OUTPUT &&
			    trace_output(list, (int64_t)i, kinds[k], &trace) &&
			    not_finite_is_news(history, trace.kind) &&
			    (!found || comes_before(&trace, ret))) {
				*ret = trace;
				found = true;
			}
		}
	}
	return found;
}
