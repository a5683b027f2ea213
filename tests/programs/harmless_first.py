"""A harmless NaN before a real one, and harmless rounding before a cancellation."""

import torch
from torch._dynamo.utils import counters

torch.manual_seed(0)
weight = torch.nn.Parameter(torch.ones(8))


@torch.compile
def make_optimizer(x):
    # No change of the weights by this one can be seen, so no step after the first is known.
    return torch.optim.SGD([weight], lr=0.1, fused=True), x + 1


optimizer, _ = make_optimizer(torch.ones(2))
print(dict(counters["frames"]), len(counters["graph_break"]))


@torch.compile
def across_a_break(x, limit):
    logs = x.log()
    torch._dynamo.graph_break()
    return torch.where(x > 0, logs, 0) + limit.sqrt()


@torch.compile
def variance(x):
    return (x * x).mean(-1) - x.mean(-1) * x.mean(-1) + 1


for limit in (2.0, 1.0, -1.0):
    across_a_break(torch.randn(8), torch.full((8,), limit))
    weight.grad = torch.ones(8)
    optimizer.step()
for offset in (1.5, 1.5, 300):
    variance((torch.randn(256, 4) + offset).bfloat16())
