// Runs the whole saved call again with each change that suits its finding, the narrowest first.
#include "extract/extract.h"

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

static bool is(const json_t *finding, const char *key, const char *value)
{
	return strcmp(field_string(finding, key), value) == 0;
}

static unsigned traits_of(const json_t *finding)
{
	const json_t *source = json_array_get(field(finding, "sources"), 0);
	if (is(finding, "verdict", "rng"))
		return DRAWS | ANY;
	bool misread = is(finding, "fault", "read");
	bool in_graph = is(finding, "stage", "pass") || is(finding, "stage", "tracing");
	return ANY | (is(finding, "verdict", "precision") ? HALF : 0) |
	       (is(source, "cause", "tf32") ? TF32 : 0) |
	       (misread || is(finding, "fault", "strides") ||
				field(field(finding, "damage"), "stride")
			? LAYOUT
			: 0) |
	       (misread || is(finding, "fault", "overwritten") ||
				is(finding, "fault", "input_changed")
			? MEMORY
			: 0) |
	       (is(finding, "stage", "codegen") ? 0 : PASS) | (in_graph ? 0 : KERNEL) |
	       (strncmp(field_string(finding, "kernel"), "triton", strlen("triton")) != 0 ? CPP
											  : 0);
}

// Rounding is mended where it arises, not where it grows.
static const json_t *op_to_leave(const json_t *finding)
{
	const json_t *source = json_array_get(field(finding, "sources"), 0);
	return source && is(finding, "fault", "amplified") ? source : field(finding, "culprit");
}

// A graph break hides from diverge what one graph hands to the next, so after one, outputs must
// agree unless the finding was about a single op.
static bool is_removed(const json_t *finding, const json_t *before, const json_t *after,
		       bool splits)
{
	static const char *const grave[] = { "crash", "miscompile", "unknown" };
	const char *verdict = field_string(finding, "verdict");
	if (field(after, "trouble") || is(after, "verdict", "unknown") ||
	    count_findings(after, verdict) >= count_findings(before, verdict))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(grave); i++)
		if (count_findings(after, grave[i]) > count_findings(before, grave[i]))
			return false;
	if (field_integer(after, "script_status", 1) == 0)
		return true;
	// Some other finding must account for the failure.
	return json_array_size(field(after, "findings")) &&
	       (!splits || is(finding, "verdict", "miscompile"));
}

static void recommend(const struct extract_job *extract_job, const struct excerpt *whole, const char *line,
		      const json_t *place, const json_t *after)
{
	bool agrees = field_integer(after, "script_status", 1) == 0;
	auto_free char *op = place ? place_in_words(place) : NULL;
	auto_free char *where = op ? xasprintf("Leave %s to eager, which breaks the graph there. "
					       "The names are Dynamo's",
					       op)
				   : xstrdup("Put this before the first compiled call");
	auto_free char *outcome = xasprintf(
		"On PyTorch %s, with %s inputs, the finding was gone, and %s%s.",
		field_string(after, "torch"), whole->real_data ? "the call's own" : "random",
		agrees ? "the outputs were within tolerance" : "the verdict was ",
		agrees ? "" : field_string(after, "verdict"));
	print_paragraph(stdout, "", "%s:", where);
	print_line(stdout, "%s", "");
	print_line(stdout, "    %s", line);
	print_line(stdout, "%s", "");
	print_paragraph(stdout, "", "%s", outcome);
	extract_note(extract_job, "workaround",
		     json_pack("{s:o, s:o, s:o}", "where", json_text(where), "line",
			       json_text(line), "outcome", json_text(outcome)));
}

static struct error *try_change(const struct extract_job *extract_job, const struct excerpt *whole,
				const json_t *before, const char *setting, bool *ret)
{
	const struct recipe *recipe = extract_job->recipe;
	const json_t *place = setting ? NULL : op_to_leave(recipe->finding);
	size_t n = recipe_find(recipe, place);
	if (!setting && (n == recipe->n_nodes || !whole->ops[n] ||
			 field_flag(recipe->nodes[n].about, "statement")))
		return NULL;
	struct change change = { setting, setting ? NULL : &recipe->nodes[n] };
	auto_free char *line = setting ? xasprintf("import torch._inductor.config; %s", setting)
				       : writer_left_to_eager(whole, change.eager);
	auto_json json_t *after = NULL;
	TRY(runner_observe(extract_job->runner, whole, &change, &after));
	*ret = is_removed(recipe->finding, before, after, !setting);
	print_line(stderr, "tried %s: %s", setting ? setting : line, *ret ? "it helps" : "no help");
	if (*ret)
		recommend(extract_job, whole, line, place, after);
	return NULL;
}

struct error *extract_workaround(const struct extract_job *extract_job, bool *ret)
{
	const json_t *finding = extract_job->recipe->finding;
	auto_excerpt struct excerpt whole;
	excerpt_init(&whole, extract_job->recipe);
	excerpt_add_all(&whole);
	whole.real_data = extract_job->recipe->has_data;
	auto_json json_t *before = NULL;
	TRY(runner_observe(extract_job->runner, &whole, &(struct change){ 0 }, &before));
	print_line(stderr, "tried the call as it was: %s", field_string(before, "verdict"));
	*ret = false;
	if (!count_findings(before, field_string(finding, "verdict"))) {
		auto_free char *why = extract_why_not(extract_job);
		print_paragraph(stdout, "", "No workaround can be tried: %s.", why);
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(changes) && !*ret; i++)
		if (!(changes[i].suits & ~traits_of(finding)))
			TRY(try_change(extract_job, &whole, before, changes[i].line, ret));
	if (!*ret)
		print_line(stdout,
			   "No workaround was found: nothing that was tried removes the finding.");
	return NULL;
}
