#include "extract/reduce.h"

#include <string.h>

enum {
	MOST_TESTS = 80,
};

static const struct excerpt *best(const struct reduction *reduction)
{
	return &reduction->found[reduction->n_found - 1];
}

static struct error *test(struct reduction *reduction, const struct excerpt *excerpt, bool *ret)
{
	reduction->n_tests++;
	TRY(reduction->test(reduction->context, excerpt, ret));
	if (*ret)
		excerpt_init_copy(append(reduction->found, reduction->n_found), excerpt);
	return NULL;
}

static struct error *test_with_each_data(struct reduction *reduction, struct excerpt *excerpt)
{
	bool fails = false;
	excerpt->real_data = false;
	if (excerpt_count_ops(excerpt))
		TRY(test(reduction, excerpt, &fails));
	excerpt->real_data = true;
	if (excerpt_count_ops(excerpt) && !fails && excerpt->recipe->has_data)
		TRY(test(reduction, excerpt, &fails));
	return NULL;
}

static struct error *grow(struct reduction *reduction, const struct recipe *recipe)
{
	auto_excerpt struct excerpt excerpt;
	excerpt_init(&excerpt, recipe);
	TRY(test_with_each_data(reduction, &excerpt));
	if (!reduction->n_found && excerpt_add_mentioned(&excerpt))
		TRY(test_with_each_data(reduction, &excerpt));
	for (size_t distance = 1; !reduction->n_found && excerpt_grow(&excerpt, distance);
	     distance *= 2)
		TRY(test_with_each_data(reduction, &excerpt));
	if (!reduction->n_found && excerpt_add_all(&excerpt))
		TRY(test_with_each_data(reduction, &excerpt));
	return NULL;
}

static size_t count_flags(const bool *flags, size_t count)
{
	size_t set = 0;
	for (size_t i = 0; i < count; i++)
		set += flags[i];
	return set;
}

static size_t size_of(const struct excerpt *excerpt)
{
	return count_flags(excerpt->ops, excerpt->recipe->n_nodes) +
	       count_flags(excerpt->settings, excerpt->recipe->n_settings);
}

static struct error *try_without(struct reduction *reduction, bool settings, const size_t *items,
				 size_t count, bool *ret)
{
	auto_excerpt struct excerpt smaller;
	excerpt_init_copy(&smaller, best(reduction));
	for (size_t i = 0; i < count; i++)
		(settings ? smaller.settings : smaller.ops)[items[i]] = false;
	if (!settings)
		excerpt_mend(&smaller);
	*ret = size_of(&smaller) >= size_of(best(reduction));
	reduction->gave_up |= !*ret && reduction->n_tests >= MOST_TESTS;
	return *ret || reduction->gave_up ? NULL : test(reduction, &smaller, ret);
}

// Tries to do without all of them, and then without each half.
static struct error *prune(struct reduction *reduction, bool settings, const size_t *items,
			   size_t count, bool all_may_go)
{
	bool gone = false;
	if (all_may_go)
		TRY(try_without(reduction, settings, items, count, &gone));
	if (gone || count < 2)
		return NULL;
	TRY(prune(reduction, settings, items + count / 2, count - count / 2, true));
	return prune(reduction, settings, items, count / 2, true);
}

static struct error *prune_ops(struct reduction *reduction)
{
	const struct recipe *recipe = best(reduction)->recipe;
	auto_free size_t *items = NULL;
	size_t count = 0;
	bool any_state = false;
	for (size_t n = 0; n < recipe->n_nodes; n++) {
		if (best(reduction)->ops[n] && !recipe->nodes[n].at_fault) {
			*append(items, count) = n;
			any_state |= recipe->nodes[n].is_state;
		}
	}
	// The ops at fault were tried alone at the start.
	return prune(reduction, false, items, count, any_state);
}

static struct error *prune_settings(struct reduction *reduction)
{
	const struct recipe *recipe = best(reduction)->recipe;
	auto_free size_t *items = NULL;
	size_t count = 0;
	for (size_t s = 0; s < recipe->n_settings; s++)
		if (!recipe->settings[s].essential)
			*append(items, count) = s;
	return prune(reduction, true, items, count, count != 2);
}

struct error *reduction_run(struct reduction *reduction, const struct recipe *recipe)
{
	TRY(grow(reduction, recipe));
	if (!reduction->n_found)
		return NULL;
	TRY(prune_ops(reduction));
	if (best(reduction)->real_data && reduction->n_found > 1) {
		auto_excerpt struct excerpt drawn;
		excerpt_init_copy(&drawn, best(reduction));
		drawn.real_data = false;
		bool fails;
		TRY(test(reduction, &drawn, &fails));
	}
	return prune_settings(reduction);
}

void reduction_deinit(struct reduction *reduction)
{
	for (size_t i = 0; i < reduction->n_found; i++)
		excerpt_deinit(&reduction->found[i]);
	free(reduction->found);
}
