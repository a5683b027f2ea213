#include "unit.h"

#include "util/alloc.h"
#include "verdict/deviation.h"
#include "verdict/forms.h"
#include "verdict/ledger.h"

#include <math.h>

enum {
	CRASH = 1 << VERDICT_CRASH,
	MISCOMPILE = 1 << VERDICT_MISCOMPILE,
	UNKNOWN = 1 << VERDICT_UNKNOWN,
	RNG = 1 << VERDICT_RNG,
	ROUNDING = 1 << VERDICT_ROUNDING,
	SETS = 1 << VERDICT_NONE,
};

TEST(the_verdict_and_the_status)
{
	static const struct {
		unsigned found;
		bool open;
		unsigned allowed;
		enum verdict verdict;
		enum exit_status status;
	} rows[] = {
		{ 0, false, 0, VERDICT_NONE, EXIT_AGREES },
		{ 0, true, 0, VERDICT_UNKNOWN, EXIT_TROUBLE },
		{ 0, true, UNKNOWN, VERDICT_UNKNOWN, EXIT_AGREES },
		{ ROUNDING, false, 0, VERDICT_ROUNDING, EXIT_DIVERGES },
		{ ROUNDING, false, ROUNDING, VERDICT_ROUNDING, EXIT_AGREES },
		{ ROUNDING, true, ROUNDING, VERDICT_UNKNOWN, EXIT_TROUBLE },
		{ RNG | ROUNDING, false, RNG, VERDICT_RNG, EXIT_AGREES },
		{ RNG | ROUNDING, false, ROUNDING, VERDICT_RNG, EXIT_DIVERGES },
		{ MISCOMPILE, true, 0, VERDICT_MISCOMPILE, EXIT_DIVERGES },
		{ MISCOMPILE, true, MISCOMPILE, VERDICT_MISCOMPILE, EXIT_TROUBLE },
		{ CRASH | MISCOMPILE, false, CRASH, VERDICT_CRASH, EXIT_DIVERGES },
	};
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct run_summary run = { rows[i].found, rows[i].open, true };
		assert_int_equal(ledger_judge(run, rows[i].allowed).verdict, rows[i].verdict);
		assert_int_equal(ledger_judge(run, rows[i].allowed).status, rows[i].status);
	}
}

TEST(nothing_else_allows_an_open_entry_or_trouble)
{
	for (unsigned found = 0; found < SETS; found++) {
		for (unsigned allowed = 0; allowed < SETS; allowed++) {
			struct run_summary open = { found, true, true };
			struct run_summary troubled = { found, false, false };
			assert_int_not_equal(
				ledger_judge(open, allowed & ~(unsigned)UNKNOWN).status,
				EXIT_AGREES);
			assert_int_equal(ledger_judge(troubled, allowed).status, EXIT_TROUBLE);
		}
	}
}

TEST(only_its_own_call_and_phase_removes_an_entry)
{
	struct ledger ledger = { 0 };
	ledger_open(&ledger, (struct ledger_entry){ 0, 1, false });
	ledger_open(&ledger, (struct ledger_entry){ 0, 1, true });
	ledger_remove(&ledger, (struct ledger_entry){ 0, 2, false });
	ledger_remove(&ledger, (struct ledger_entry){ 1, 1, false });
	assert_int_equal(ledger.count, 2);
	ledger_remove(&ledger, (struct ledger_entry){ 0, 1, false });
	assert_int_equal(ledger.count, 1);
	assert_true(ledger.pending[0].backward);
	ledger_deinit(&ledger);
}

// Of a pair whose first elements differ.
static struct deviation deviation_of(float compiled, float eager, float other)
{
	struct tensor got = matrix("float32", (float[]){ compiled, other }, 0, 2);
	struct tensor want = matrix("float32", (float[]){ eager, other }, 0, 2);
	return deviation_measure(&got, &want,
				 &(struct compare_options){ .tolerance = { 1e-6, 1e-5 } });
}

static enum later_step later(struct deviation now, struct deviation history)
{
	return deviation_judge_later(&now, &history, history.excess > 1);
}

TEST(a_later_output_is_held_to_its_own_scale)
{
	const struct deviation exact = { 0 };
	assert_int_equal(later(deviation_of(nextafterf(1e-9F, 1), 1e-9F, 1e-9F), exact),
			 LATER_AGREES);
	assert_int_equal(later(deviation_of(2e-9F, 1e-9F, 1e-9F), exact), LATER_NEEDS_FLOAT64);
	assert_int_equal(later(deviation_of(2e-20F, 1e-20F, 1e9F), exact), LATER_NEEDS_FLOAT64);
	assert_int_equal(later(deviation_of(2, 1, 1), exact), LATER_NEEDS_EXAMINING);
}

TEST(history_excuses_only_modest_noise)
{
	struct deviation modest = deviation_of(1.00005F, 1, 1);
	struct deviation gross = deviation_of(2, 1, 1);
	struct deviation nan = deviation_of(NAN, 1, 1);
	assert_int_equal(later(modest, modest), LATER_AGREES);
	assert_int_equal(later(gross, modest), LATER_NEEDS_FLOAT64);
	assert_int_equal(later(gross, gross), LATER_NEEDS_FLOAT64);
	assert_int_equal(later(nan, gross), LATER_NEEDS_EXAMINING);
	deviation_remember(&modest, &nan);
	assert_true(isfinite(modest.scaled));
}

TEST(noise_is_what_eager_has_too)
{
	struct tensor exact = matrix("float64", (double[]){ 1, 1 }, 0, 2);
	struct tensor compiled = matrix("float32", (float[]){ 1.1F, 1 }, 0, 2);
	struct tensor noisy = matrix("float32", (float[]){ 1, 0.9F }, 0, 2);
	struct tensor accurate = matrix("float32", (float[]){ 1, 1 }, 0, 2);
	assert_true(deviation_is_eagers_too(&compiled, &noisy, &exact, NULL));
	assert_false(deviation_is_eagers_too(&compiled, &accurate, &exact, NULL));
	assert_false(deviation_is_eagers_too(&compiled, &noisy, &(struct tensor){ 0 }, NULL));
}

TEST(integers_must_be_equal_and_floats_near)
{
	assert_true(forms_numbers_differ("9007199254740993", "9007199254740992"));
	assert_true(forms_numbers_differ("True", "False"));
	assert_true(forms_numbers_differ("2e-30", "1e-30"));
	assert_true(forms_numbers_differ("nan", "1.0"));
	assert_false(forms_numbers_differ("nan", "nan"));
	assert_false(forms_numbers_differ("0.10000000149011612", "0.1"));
}

RUN_TESTS(T(the_verdict_and_the_status), T(nothing_else_allows_an_open_entry_or_trouble),
	  T(only_its_own_call_and_phase_removes_an_entry),
	  T(a_later_output_is_held_to_its_own_scale), T(history_excuses_only_modest_noise),
	  T(noise_is_what_eager_has_too), T(integers_must_be_equal_and_floats_near))
