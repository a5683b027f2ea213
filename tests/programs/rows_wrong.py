"""A fault with small whole numbers, so that every screen is the same on every processor."""

import torch
from torch._inductor import lowering
from torch._inductor.virtualized import ops


def faulty_negation(x):
    return lowering.make_pointwise(lambda v: ops.minimum(ops.neg(v), ops.constant(9, x.dtype)))(x)


lowering.lowerings[torch.ops.aten.neg.default] = faulty_negation


@torch.compile
def flipped(x):
    half = x * 0.5
    minus = half.neg()
    return minus.sum(-1)


print(flipped(-torch.arange(60.0).view(3, 4, 5))[0].tolist())
