#include "examine/impact.h"

#include "tensor/top1.h"

#include <string.h>

enum {
	// Between a model's last layer and its logits there may be a cast, a cap and a softmax.
	MOST_OPS_AFTER = 8,
};

static bool is_product(const struct call_evidence *call, int64_t op)
{
	static const char *const names[] = {
		"linear", "Linear", "matmul", "mm", "addmm", "einsum"
	};
	const struct op_origin *origin = op_origin_at(call->phase->graph->ops, op);
	for (size_t i = 0; origin && i < ARRAY_SIZE(names); i++)
		if (strcmp(origin->op, names[i]) == 0)
			return true;
	return false;
}

// Whether it is made from one product of matrices alone, and keeps that one's last dimension.
static bool may_be_logits(const struct call_evidence *call, int64_t tensor, int64_t classes)
{
	for (int n = 0; n < MOST_OPS_AFTER; n++) {
		const struct evidence *evidence = &call->evidence.items[tensor];
		struct numbers shape = call->records.items[tensor].shape;
		if (!shape.count || shape.items[shape.count - 1] != classes)
			return false;
		if (is_product(call, evidence->op))
			return true;
		// A library call's result may first be seen after the ops that follow it.
		if (evidence->ops.count && is_product(call, evidence->ops.items[0]))
			return true;
		if (evidence->inputs.count != 1)
			return false;
		tensor = evidence->inputs.items[0];
	}
	return false;
}

// Of several such outputs, the logits are the one with the most classes.
static void weigh_logits(struct call_evidence *call, int64_t tensor,
			 const struct observation *output)
{
	const struct tensor *eager = &output->eager;
	int64_t classes = eager->n_dims ? eager->sizes[eager->n_dims - 1] : 0;
	if (output->facts.output->role != OUTPUT_RETURNED || eager->dtype->kind != DTYPE_FLOAT ||
	    output->seen.dtype || classes <= (call->logits ? call->logits->classes : 1) ||
	    !may_be_logits(call, tensor, classes))
		return;
	struct top1 top1 = top1_compare(&output->compiled, eager);
	struct logits logits = { call->records.items[tensor].place, classes, top1.positions,
				 top1.agree };
	call->logits = arena_new(call->arena, logits);
}

void impact_take_output(struct call_evidence *call, int64_t tensor,
			const struct observation *output)
{
	if (call->evidence.items[tensor].drew_otherwise)
		return;
	impact_add(&call->impact, &output->eager, &output->against_eager);
	if (output->against_eager.out_of_tolerance)
		weigh_logits(call, tensor, output);
}
