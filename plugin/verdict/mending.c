#include "verdict/mending.h"

#include "tensor/compare.h"
#include "util/alloc.h"
#include "verdict/screen.h"

// At most this share of the difference may be left.
#define LEFT 0.5
// A smaller difference, relative to the output, could be float64's own rounding.
#define LEAST_DIFFERENCE 1e-12
// The most that the rounding of folded constants may add up to, relative to the output.
#define WIDE_CONSTANTS 0x1p-18
#define NARROW_CONSTANTS 0x1p-6

static bool is_suspect(const struct evidence *evidence)
{
	return (evidence->standing == STANDING_AWAITS_BUFFER ||
		evidence->standing == STANDING_AWAITS_OUTPUT) &&
	       (evidence->stage == STAGE_TRACING || evidence->stage == STAGE_PASS);
}

bool mending_init(struct mending *mending, const struct evidence_list *list)
{
	*mending = (struct mending){ 0 };
	auto_free bool *follows = xcalloc(list->count, sizeof(*follows));
	for (size_t i = 0; i < list->count; i++) {
		const struct evidence *evidence = &list->items[i];
		follows[i] = is_suspect(evidence);
		if (follows[i])
			*list_add(mending->suspects) = (int64_t)i;
		foreach (input, evidence->inputs)
			follows[i] |= follows[*input];
		if (follows[i] && evidence->kind == EVIDENCE_OUTPUT)
			*list_add(mending->outputs) = (int64_t)i;
	}
	return mending->outputs.count > 0;
}

void mending_deinit(struct mending *mending)
{
	free(mending->suspects.items);
	free(mending->outputs.items);
	*mending = (struct mending){ 0 };
}

enum mended mending_judge(const struct tensor *lowered, const struct tensor *mended,
			  const struct tensor *captured, bool narrow)
{
	if (!compare_possible(lowered, captured) || !compare_possible(mended, captured))
		return MENDED_UNDECIDED;
	const struct compare_options how = { 0 };
	struct comparison before = compare(lowered, captured, &how);
	struct comparison after = compare(mended, captured, &how);
	int64_t lost_before = before.nan_mismatches + before.inf_mismatches;
	int64_t lost_after = after.nan_mismatches + after.inf_mismatches;
	if (lost_after < lost_before)
		return MENDED_DIFFERENCE_GONE;
	double size = screen_typical_size(captured);
	double rms = comparison_rms(&before);
	if (lost_after == lost_before && before.abs.value > LEAST_DIFFERENCE * size &&
	    comparison_rms(&after) < LEFT * rms)
		return MENDED_DIFFERENCE_GONE;
	bool slight = !lost_before && rms <= size * (narrow ? NARROW_CONSTANTS : WIDE_CONSTANTS);
	// If eager's ops change nothing in float64, the suspects did not move any work.
	bool moved = compare(mended, lowered, &how).abs.value > LEAST_DIFFERENCE * size;
	return slight && moved ? MENDED_NO_DIFFERENCE : MENDED_UNDECIDED;
}

void mending_conclude(const struct mending *mending, struct evidence_list *list,
		      const enum mended *outputs)
{
	auto_free bool *guilty = xcalloc(list->count, sizeof(*guilty));
	auto_free bool *doubted = xcalloc(list->count, sizeof(*doubted));
	auto_free bool *harmless = xcalloc(list->count, sizeof(*harmless));
	bool *const marks[] = { [MENDED_UNDECIDED] = doubted,
				[MENDED_DIFFERENCE_GONE] = guilty,
				[MENDED_NO_DIFFERENCE] = harmless };
	for (size_t i = 0; i < mending->outputs.count; i++)
		evidence_list_mark_ancestors(list, mending->outputs.items[i], false,
					     marks[outputs[i]]);
	foreach (at, mending->suspects) {
		struct evidence *suspect = &list->items[*at];
		if (guilty[*at]) {
			suspect->standing = STANDING_AT_FAULT;
		} else if (harmless[*at] && !doubted[*at]) {
			// Its difference is another op's work, and no source of rounding.
			suspect->standing = STANDING_CLEARED;
			suspect->own = (struct own_error){ 0 };
			suspect->excess = 0;
			suspect->out_of_tolerance = 0;
		}
	}
}
