// Runs the whole saved call again with each change that suits its finding, the narrowest first.
#include "extract/extract.h"

#include "capture/remedy.h"
#include "report/print.h"
#include "report/words.h"

#include <string.h>

#define INDUCTOR "torch._inductor.config."

// What a finding is like.
enum {
	DRAWS = 1 << 0,
	HALF = 1 << 1,
	TF32 = 1 << 2,
	LAYOUT = 1 << 3,
	MEMORY = 1 << 4,
	PASS = 1 << 5,
	KERNEL = 1 << 6,
	CPP = 1 << 7,
	ANY = 1 << 8,
};

static const struct {
	unsigned suits;	  // all of these
	const char *line; // NULL to leave the op to eager
} changes[] = {
	{ DRAWS, INDUCTOR "fallback_random = True" },
	{ HALF, INDUCTOR "emulate_precision_casts = True" },
	{ TF32, "torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False" },
	{ LAYOUT, INDUCTOR "comprehensive_padding = False" },
	{ MEMORY, INDUCTOR "inplace_buffers = False" },
	{ MEMORY, INDUCTOR "allow_buffer_reuse = False" },
	{ ANY, NULL },
	{ PASS, INDUCTOR "joint_graph_constant_folding = False" },
	{ PASS, INDUCTOR "pattern_matcher = False" },
	{ KERNEL | CPP, INDUCTOR "cpp.simdlen = 1" },
	{ KERNEL, INDUCTOR "max_fusion_size = 1" },
};

static unsigned traits_of(const struct finding *finding)
{
	const struct source *source = list_at(finding->sources, 0);
	if (finding->verdict == VERDICT_RNG)
		return DRAWS | ANY;
	bool misread = finding->fault == FAULT_READ;
	bool in_graph = finding->stage == STAGE_PASS || finding->stage == STAGE_TRACING;
	return ANY | (finding->verdict == VERDICT_PRECISION ? HALF : 0) |
	       (source && source->cause == CAUSE_TF32 ? TF32 : 0) |
	       (misread || finding->fault == FAULT_STRIDES ||
				(finding->damage && *finding->damage->stride)
			? LAYOUT
			: 0) |
	       (misread || finding->fault == FAULT_OVERWRITTEN ||
				finding->fault == FAULT_LOST_WRITE ||
				finding->fault == FAULT_INPUT_CHANGED
			? MEMORY
			: 0) |
	       (finding->stage == STAGE_CODEGEN ? 0 : PASS) | (in_graph ? 0 : KERNEL) |
	       (strncmp(finding->kernel, "triton", strlen("triton")) != 0 ? CPP : 0);
}

// Rounding is mended where it arises, not where it grows.
static const struct place *op_to_leave(const struct finding *finding)
{
	const struct source *source = list_at(finding->sources, 0);
	return source && finding->fault == FAULT_AMPLIFIED ? &source->place : finding->culprit;
}

// A graph break hides from diverge what one graph hands to the next, so after one, outputs must
// agree unless the finding was about a single op.
static bool is_removed(const struct finding *finding, const struct report *before,
		       const struct report *after, bool splits)
{
	static const enum verdict grave[] = { VERDICT_CRASH, VERDICT_MISCOMPILE, VERDICT_UNKNOWN };
	enum verdict verdict = finding->verdict;
	if (*after->run.trouble || after->verdict == VERDICT_UNKNOWN ||
	    count_findings(after, verdict) >= count_findings(before, verdict))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(grave); i++)
		if (count_findings(after, grave[i]) > count_findings(before, grave[i]))
			return false;
	if (after->run.script_status == 0)
		return true;
	// Some other finding must account for the failure.
	return after->findings.count && (!splits || finding->verdict == VERDICT_MISCOMPILE);
}

static void recommend(const struct extract_job *job, const struct excerpt *whole, const char *line,
		      const struct place *place, const struct report *after)
{
	bool agrees = after->run.script_status == 0;
	auto_free char *op = place ? place_in_words(place) : NULL;
	auto_free char *where = op ? xasprintf("Leave %s to eager, which breaks the graph there. "
					       "The names are Dynamo's",
					       op)
				   : xstrdup("Put this before the first compiled call");
	auto_free char *outcome =
		xasprintf("On PyTorch %s%s, with %s inputs, the finding was gone, and %s%s.",
			  after->run.torch, virtual_in_words(&after->run),
			  whole->real_data ? "the call's own" : "random",
			  agrees ? "the outputs were within tolerance" : "the verdict was ",
			  agrees ? "" : verdict_name(after->verdict));
	print_paragraph(stdout, "", "%s:", where);
	print_line(stdout, "%s", "");
	print_line(stdout, "    %s", line);
	print_line(stdout, "%s", "");
	print_paragraph(stdout, "", "%s", outcome);
	const struct workaround workaround = { where, line, outcome };
	extract_warn_unsaved(remedy_save_workaround(job->capture, job->finding, &workaround));
}

static struct error *try_change(const struct extract_job *job, const struct excerpt *whole,
				const struct report *before, const char *setting, bool *ret)
{
	const struct recipe *recipe = job->recipe;
	const struct place *place = setting ? NULL : op_to_leave(recipe->finding);
	size_t n = recipe_find(recipe, place);
	if (!setting && (n == recipe->n_nodes || !whole->ops[n] || recipe->nodes[n].statement ||
			 recipe->nodes[n].unbreakable))
		return NULL;
	struct change change = { setting, setting ? NULL : &recipe->nodes[n] };
	auto_free char *line = setting ? xasprintf("import torch._inductor.config; %s", setting)
				       : writer_left_to_eager(whole, change.eager);
	auto_report const struct report *after = NULL;
	TRY(runner_observe(job->runner, whole, &change, &after));
	*ret = is_removed(recipe->finding, before, after, !setting);
	print_line(stderr, "tried %s: %s", setting ? setting : line, *ret ? "it helps" : "no help");
	if (*ret)
		recommend(job, whole, line, place, after);
	return NULL;
}

struct error *extract_workaround(const struct extract_job *job, bool *ret)
{
	const struct finding *finding = job->recipe->finding;
	auto_excerpt struct excerpt whole;
	excerpt_init(&whole, job->recipe);
	excerpt_add_all(&whole);
	whole.real_data = job->recipe->has_data;
	auto_report const struct report *before = NULL;
	TRY(runner_observe(job->runner, &whole, &(struct change){ 0 }, &before));
	print_line(stderr, "tried the call as it was: %s", verdict_name(before->verdict));
	*ret = false;
	if (!count_findings(before, finding->verdict)) {
		auto_free char *why = extract_why_not(job);
		print_paragraph(stdout, "", "No workaround can be tried: %s.", why);
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(changes) && !*ret; i++)
		if (!(changes[i].suits & ~traits_of(finding)))
			TRY(try_change(job, &whole, before, changes[i].line, ret));
	if (!*ret)
		print_line(stdout,
			   "No workaround was found: nothing that was tried removes the finding.");
	return NULL;
}
