#include "extract/switches.h"

#include <string.h>

// What a finding is like.
enum {
	DRAWS = 1 << 0,
	HALF = 1 << 1,	   // its verdict is precision
	ROUNDING = 1 << 2, // its verdict is rounding
	VALUES = 1 << 3,   // either of those, or a kernel's arithmetic is wrong
	TF32 = 1 << 4,
	LAYOUT = 1 << 5,
	MEMORY = 1 << 6,
	ZERO = 1 << 7,
	TUNED = 1 << 8, // it hangs on the autotuner's choice
	PASS = 1 << 9,
	KERNEL = 1 << 10,
	REDUCTION = 1 << 11, // in Triton
	CPP = 1 << 12,
	GPU = 1 << 13,
	ANY = 1 << 14,
};

#define INDUCTOR(name) INDUCTOR_CONFIG #name

static const struct {
	unsigned suits; // all of these
	unsigned early; // any of these
	const char *name;
	const char *value;
} table[] = {
	{ DRAWS | GPU, ANY, INDUCTOR(align_random_eager), "True" },
	{ DRAWS, ANY, INDUCTOR(fallback_random), "True" },
	{ HALF, ANY, INDUCTOR(emulate_precision_casts), "True" },
	{ TF32, ANY, "torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32",
	  "False" },
	{ LAYOUT, ANY, INDUCTOR(comprehensive_padding), "False" },
	{ MEMORY, ANY, INDUCTOR(inplace_buffers), "False" },
	{ MEMORY, ANY, INDUCTOR(allow_buffer_reuse), "False" },
	{ ZERO, ANY, INDUCTOR(strict_signed_zero), "True" },
	{ VALUES | GPU, ROUNDING, INDUCTOR(triton.enable_fp_fusion), "False" },
	{ VALUES | GPU, ROUNDING, INDUCTOR(eager_numerics.division_rounding), "True" },
	// PyTorch 2.10's name for that, as it spells it.
	{ VALUES | GPU, ROUNDING, INDUCTOR(emulate_divison_rounding), "True" },
	{ VALUES | GPU, ROUNDING, INDUCTOR(eager_numerics.disable_ftz), "True" },
	{ VALUES | GPU, ROUNDING, INDUCTOR(eager_numerics.use_pytorch_libdevice), "True" },
	{ KERNEL | GPU, ROUNDING | REDUCTION, INDUCTOR(triton.mix_order_reduction), "False" },
	{ KERNEL | GPU, ROUNDING | TUNED, INDUCTOR(deterministic), "True" },
	// In Triton it also turns off fused multiply-adds, in versions with no switch for that.
	{ ROUNDING | GPU, ANY, INDUCTOR(emulate_precision_casts), "True" },
	// In C++ it adds nothing to emulate_precision_casts.
	{ VALUES | GPU, ROUNDING | HALF, INDUCTOR(numerics), "\"strict\"" },
	{ PASS, 0, INDUCTOR(joint_graph_constant_folding), "False" },
	{ PASS, 0, INDUCTOR(pattern_matcher), "False" },
	{ KERNEL | CPP, 0, INDUCTOR(cpp.simdlen), "1" },
	{ KERNEL, 0, INDUCTOR(max_fusion_size), "1" },
};

static bool starts(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static unsigned traits_of_devices(const struct recipe *recipe)
{
	const char *kernel = recipe->finding->kernel;
	unsigned traits = starts(kernel, "triton") ? GPU : CPP;
	if (starts(kernel, "triton_red") || starts(kernel, "triton_per"))
		traits |= REDUCTION;
	// The kernel may be a library's, and then its name does not tell.
	for (size_t n = 0; n < recipe->n_nodes && !starts(kernel, "cpp"); n++)
		if (recipe->nodes[n].tensor && strcmp(recipe->nodes[n].tensor->device, "cuda") == 0)
			traits |= GPU;
	return traits;
}

static unsigned traits_of(const struct finding *finding)
{
	if (finding->verdict == VERDICT_RNG)
		return DRAWS;
	const struct source *source = list_at(finding->sources, 0);
	enum fault fault = finding->fault;
	bool in_graph = finding->stage == STAGE_PASS || finding->stage == STAGE_TRACING;
	bool wrong_stride = finding->damage && *finding->damage->stride;
	bool tuned = fault == FAULT_CONFIGURATION;
	foreach (configuration, finding->configurations)
		tuned |= !configuration->wrong;
	return (finding->verdict == VERDICT_PRECISION ? HALF : 0) |
	       (finding->verdict == VERDICT_ROUNDING ? ROUNDING : 0) |
	       (fault == FAULT_AMPLIFIED || (fault == FAULT_VALUES && !in_graph) ? VALUES : 0) |
	       (source && source->cause == CAUSE_TF32 ? TF32 : 0) |
	       (fault == FAULT_READ || fault == FAULT_STRIDES || wrong_stride ? LAYOUT : 0) |
	       (fault == FAULT_READ || fault == FAULT_OVERWRITTEN || fault == FAULT_LOST_WRITE ||
				fault == FAULT_INPUT_CHANGED
			? MEMORY
			: 0) |
	       (fault == FAULT_ZERO_SIGN ? ZERO : 0) | (tuned ? TUNED : 0) |
	       (finding->stage == STAGE_CODEGEN ? 0 : PASS) | (in_graph ? 0 : KERNEL);
}

struct switches switches_for(const struct recipe *recipe)
{
	unsigned traits = ANY | traits_of(recipe->finding) | traits_of_devices(recipe);
	struct switches switches = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (!(table[i].suits & ~traits))
			*list_add(switches) =
				(struct switch_setting){ table[i].name, table[i].value,
							 table[i].early & traits };
	return switches;
}
