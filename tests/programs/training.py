"""A training loop whose compiled clamp is wrong, which shows only once its inputs grow large.

Usage: python training.py STEPS FIRST_LARGE_STEP [RANK_WITH_LARGE_INPUTS]
"""

import os
import sys

import torch
import torch._inductor.config
import torch.distributed as dist
from torch import nn
from torch._inductor.async_compile import AsyncCompile

# The damaged code must not be cached under the key of right code.
torch._inductor.config.fx_graph_cache = False
build = AsyncCompile.cpp_pybinding
AsyncCompile.cpp_pybinding = lambda self, types, source: build(
    self, types, source.replace("(77.5)", "(1e30)")
)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(64, 512), nn.Linear(512, 512)

    def forward(self, x):
        capped = x.clamp(max=77.5)
        return self.last(self.first(capped).tanh())


steps, first_large, *faulty_rank = map(int, sys.argv[1:])
torch.manual_seed(0)
net = Net()
if "RANK" in os.environ:
    dist.init_process_group("gloo")
    # Small buckets make Dynamo split the graph, as it does for a real model.
    net = nn.parallel.DistributedDataParallel(net, bucket_cap_mb=1)
    first_large = first_large if dist.get_rank() in faulty_rank else steps + 1
optimizer = torch.optim.SGD(net.parameters(), lr=1e-3)
compiled = torch.compile(net)
for step in range(1, steps + 1):
    batch = torch.randn(32, 64)
    batch[3, 5] = 100 if step >= first_large else 1
    optimizer.zero_grad()
    loss = compiled(batch).square().mean()
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.6f}")
if dist.is_initialized():
    dist.destroy_process_group()
