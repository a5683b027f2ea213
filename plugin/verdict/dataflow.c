#include "verdict/dataflow.h"

#include "tensor/pieces.h"
#include "util/alloc.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
	BLOCK = 1024,
};

// The shares of a tensor's norm by which two may differ, and count as one.
enum strictness {
	STRICT_BITS,
	STRICT_OP,	// what one op may lose when its operands lie otherwise in memory
	STRICT_FUSION,	// what a fused op and its parts may differ by
	STRICT_BACKEND, // and a backend that computes in a narrower type
};

static uint64_t mixed(uint64_t value)
{
	value = (value ^ value >> 31) * 0x9E3779B97F4A7C15U;
	return (value ^ value >> 29) * 0xBF58476D1CE4E5B9U;
}

void sketch_init(struct sketch *sketch, const struct tensor *tensor)
{
	struct tensor flat = tensor_flat_real(tensor);
	*sketch = (struct sketch){ flat.dtype, (uint64_t)tensor->dtype->code, .digest = 0 };
	tensor_digest(tensor, &sketch->digest);
	for (int d = 0; d < tensor->n_dims; d++)
		sketch->form = mixed(sketch->form + 1) + (uint64_t)tensor->sizes[d];
	int64_t count = tensor_count(&flat);
	for (int64_t start = 0; start < count; start += BLOCK) {
		double values[BLOCK];
		size_t length = (size_t)MIN(BLOCK, count - start);
		tensor_load(&flat, start, length, values);
		for (size_t i = 0; i < length; i++) {
			uint64_t index = (uint64_t)start + i;
			uint64_t hash = mixed(index + 1);
			double weight =
				(1 + ldexp((double)(hash >> 44), -20)) * (hash >> 43 & 1 ? 1 : -1);
			// A mask's huge values would drown the rest.
			if (fabs(values[i]) < 1e30)
				sketch->sums[index % SKETCH_SUMS] += weight * values[i];
			else
				sketch->form +=
					mixed(hash + (isnan(values[i]) ? 2 : values[i] > 0));
		}
	}
	for (size_t i = 0; i < SKETCH_SUMS; i++)
		sketch->norm = hypot(sketch->norm, sketch->sums[i]);
}

static bool is_same(const struct sketch *a, const struct sketch *b)
{
	return a->form == b->form && a->digest == b->digest;
}

static bool is_near(const struct sketch *a, const struct sketch *b, enum strictness strictness)
{
	if (a->form != b->form || strictness == STRICT_BITS || a->real->kind == DTYPE_INTEGER)
		return is_same(a, b);
	double step = ldexp(1, -a->real->fraction_bits);
	double share = a->real->size < sizeof(float) ? step : 64 * step;
	if (strictness != STRICT_OP)
		share = fmax(4 * step, strictness == STRICT_FUSION ? 1e-3 : 2e-2);
	double room = pow(share * b->norm, 2);
	for (size_t i = 0; i < SKETCH_SUMS && room >= 0; i++)
		room -= pow(a->sums[i] - b->sums[i], 2);
	return room >= 0;
}

enum presence {
	PRESENCE_UNKNOWN,
	PRESENCE_SAME,
	PRESENCE_NEAR,
	PRESENCE_ABSENT,
};

static enum presence presence_in(const struct flow *other, const struct step *step,
				 enum strictness strictness)
{
	enum presence found = PRESENCE_ABSENT;
	foreach (candidate, other->steps) {
		if (is_same(&step->sketch, &candidate->sketch))
			return PRESENCE_SAME;
		if (found == PRESENCE_ABSENT &&
		    is_near(&step->sketch, &candidate->sketch, strictness))
			found = PRESENCE_NEAR;
	}
	return found;
}

struct front {
	int64_t step;	   // the first that the other run lacks; or NOBODY
	bool starts_alike; // the other run has its operands, and what Python had read, bit for bit
	bool all_alike;	   // the same holds wherever the search ended
};

static void visit(enum presence *found, const struct flow *own, const struct flow *other,
		  int64_t at, enum strictness strictness)
{
	const struct step *step = list_at(own->steps, at);
	if (step && !found[at])
		found[at] = presence_in(other, step, strictness);
}

// A tensor from outside that the other run lacks is an operand that changed, unless a backend may
// have computed it unseen.
static bool is_alike(const struct flow *own, const enum presence *found, int64_t at, bool unseen)
{
	const struct step *step = list_at(own->steps, at);
	return step && (found[at] == PRESENCE_SAME ||
			(found[at] == PRESENCE_ABSENT && !*step->op && !unseen));
}

static struct front find_front(const struct flow *own, const struct flow *other,
			       enum strictness strictness, bool unseen)
{
	auto_free enum presence *found = xcalloc(own->steps.count + 1, sizeof(*found));
	struct front front = { NOBODY, .all_alike = true };
	visit(found, own, other, own->end, strictness);
	foreach (exit, own->exits)
		visit(found, own, other, *exit, strictness);
	for (int64_t at = (int64_t)own->steps.count; at-- > 0;) {
		const struct step *step = &own->steps.items[at];
		if (found[at] != PRESENCE_ABSENT || !*step->op) {
			front.all_alike &= !found[at] || is_alike(own, found, at, unseen);
			continue;
		}
		front.step = at;
		foreach (parent, step->parents)
			visit(found, own, other, *parent, strictness);
	}
	if (front.step == NOBODY)
		return front;
	front.starts_alike = true;
	foreach (parent, own->steps.items[front.step].parents)
		front.starts_alike &= is_alike(own, found, *parent, unseen);
	foreach (exit, own->exits)
		front.starts_alike &= *exit >= front.step || is_alike(own, found, *exit, unseen);
	return front;
}

static bool is_same_op(const struct step *a, const struct step *b, bool has_lines)
{
	return strcmp(a->op, b->op) == 0 && (!has_lines || a->line == b->line);
}

static bool has_op(const struct flow *flow, const struct step *step, bool has_lines)
{
	foreach (other, flow->steps)
		if (is_same_op(other, step, has_lines))
			return true;
	return false;
}

static bool has_line(const struct flow *flow, int64_t line)
{
	foreach (step, flow->steps)
		if (*step->op && step->line == line)
			return true;
	return false;
}

struct search {
	const struct flow *python;
	const struct flow *compiled;
	bool is_backend;
	struct front fronts[2];
	// At those fronts; either may be NULL.
	const struct step *pythons;
	const struct step *compileds;
};

static void search_at(struct search *search, enum strictness strictness)
{
	search->fronts[0] = find_front(search->python, search->compiled, strictness, false);
	search->fronts[1] =
		find_front(search->compiled, search->python, strictness, search->is_backend);
	search->pythons = list_at(search->python->steps, search->fronts[0].step);
	search->compileds = list_at(search->compiled->steps, search->fronts[1].step);
}

// Python's step with the same values as an operand of the compiled run's front.
static int64_t pythons_operand(const struct search *search)
{
	int64_t latest = NOBODY;
	foreach (parent, search->compileds->parents) {
		const struct step *operand = list_at(search->compiled->steps, *parent);
		for (size_t i = 0; operand && i < search->python->steps.count; i++)
			if (is_same(&operand->sketch, &search->python->steps.items[i].sketch))
				latest = MAX(latest, (int64_t)i);
	}
	return latest;
}

static struct parting parting_of(const struct search *search, enum parting_kind kind)
{
	struct parting parting = { kind, search->fronts[0].step,
				   .compiled = search->fronts[1].step };
	parting.at_compiled = kind == PARTING_ADDED && !search->is_backend;
	parting.at = parting.at_compiled ? parting.compiled : parting.python;
	if (kind == PARTING_ADDED && search->is_backend)
		parting.at = pythons_operand(search);
	return parting;
}

// However little it changes: a hook that did not run, or one op with other operands.
static enum parting_kind judge_exactly(const struct search *search)
{
	const struct step *ours = search->pythons;
	const struct step *theirs = search->compileds;
	if (!ours || !search->fronts[0].starts_alike)
		return PARTING_UNCLEAR;
	if (ours->in_hook && !has_line(search->compiled, ours->line))
		return PARTING_HOOK;
	if (!theirs || !search->fronts[1].starts_alike || !is_same_op(ours, theirs, true))
		return PARTING_UNCLEAR;
	bool other_scalars =
		*ours->scalars && *theirs->scalars && strcmp(ours->scalars, theirs->scalars) != 0;
	bool other_values =
		ours->exact && theirs->exact && !is_near(&theirs->sketch, &ours->sketch, STRICT_OP);
	return other_scalars || other_values ? PARTING_CHANGED : PARTING_UNCLEAR;
}

// A draw or NumPy's op may give any values, but not another dtype or shape.
static bool is_telling(const struct step *step, const struct front *front, const struct flow *other)
{
	bool has_form = false;
	foreach (candidate, other->steps)
		has_form |= candidate->sketch.form == step->sketch.form;
	return front->starts_alike && (step->exact || (!has_form && other->end != NOBODY));
}

static enum parting_kind judge_broadly(const struct search *search)
{
	const struct step *ours = search->pythons;
	const struct step *theirs = search->compileds;
	bool has_lines = !search->is_backend;
	bool alike = search->fronts[0].all_alike && search->fronts[1].all_alike;
	if (search->is_backend && search->compiled->end == NOBODY && search->python->end != NOBODY)
		return PARTING_UNCLEAR;
	if (!ours && !theirs)
		return alike ? PARTING_NONE : PARTING_UNCLEAR;
	if ((ours && !is_telling(ours, &search->fronts[0], search->compiled)) ||
	    (theirs && !is_telling(theirs, &search->fronts[1], search->python)) ||
	    (!theirs && !alike))
		return PARTING_UNCLEAR;
	if (!ours || !theirs)
		return ours ? PARTING_DROPPED : PARTING_ADDED;
	bool ours_is_there = has_op(search->compiled, ours, has_lines);
	bool theirs_is_there = has_op(search->python, theirs, has_lines);
	if (ours_is_there == theirs_is_there || is_same_op(ours, theirs, false) ||
	    (has_lines && ours->line == theirs->line))
		return PARTING_CHANGED;
	return ours_is_there ? PARTING_ADDED : PARTING_DROPPED;
}

struct parting dataflow_part(const struct flow *python, const struct flow *compiled,
			     bool is_backend)
{
	struct search search = { python, compiled, .is_backend = is_backend };
	if (!is_backend) {
		search_at(&search, STRICT_BITS);
		enum parting_kind kind = judge_exactly(&search);
		if (kind != PARTING_UNCLEAR)
			return parting_of(&search, kind);
	}
	search_at(&search, is_backend ? STRICT_BACKEND : STRICT_FUSION);
	return parting_of(&search, judge_broadly(&search));
}
