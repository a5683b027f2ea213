"""Compiled calls that agree with their Python, or differ from it rightly. None may be accused."""

import collections
import dataclasses
import functools
import logging
import os
import random
import sys
import time
import warnings

import numpy as np
import torch
import torch.utils.checkpoint
from torch import nn

torch.manual_seed(0)
random.seed(0)
np.random.seed(0)
x = torch.randn(4, 8)
logging.basicConfig(filename="log", level=logging.INFO, format="%(message)s")
os.register_at_fork(before=lambda: print("forking"))


def thrice(function, *arguments, backend="eager"):
    compiled = torch.compile(function, backend=backend)
    for _ in range(3):
        result = compiled(*arguments or [x])
    return result


def talks(x):
    print("printed", flush=True)
    print("warned", file=sys.stderr)
    logging.info("logged")
    warnings.warn("a warning", stacklevel=1)
    return x + 1


calls = collections.Counter()


def counts(x):
    calls["counts"] += 1
    return x * calls["counts"]


@dataclasses.dataclass
class Output:
    value: torch.Tensor
    parts: dict


def structured(x):
    return Output(x + 1, {"mean": x.mean().item(), "again": x, "shape": x.shape, 3: {1, "a"}})


def half_filled(x):
    out = torch.empty(8, 8)
    out[:4] = x
    return out


def raises(x):
    assert x.sum() > 1e6
    return x


def imports(x):
    import colorsys  # noqa: PLC0415 (in the call, on purpose)

    return x * colorsys.rgb_to_hls(0.1, 0.5, 0.9)[0]


def branches(x):
    return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))


for function in (talks, counts, structured, imports, branches):
    thrice(function)
thrice(lambda x: x * random.random())
thrice(lambda x: torch.compile(torch.tanh, backend="eager")(x) + 1)
try:
    thrice(raises)
except (AssertionError, RuntimeError):
    print("raised")


def train(model, backend, batches):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    compiled = torch.compile(model, backend=backend)
    for batch in batches:
        optimizer.zero_grad()
        loss = compiled(batch).square().mean()
        loss.backward()
        optimizer.step()
    print(loss.item())


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.last = nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 2)
        self.last.register_forward_hook(lambda _module, _inputs, output: output * 2)
        self.first.weight.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))

    def forward(self, x):
        hidden = self.norm(self.first(x.mul_(2)))
        torch._dynamo.graph_break()
        self.latest = hidden.detach()
        hidden = torch.utils.checkpoint.checkpoint(torch.tanh, hidden, use_reentrant=False)
        return self.last(nn.functional.dropout(hidden, 0.2))


loader = torch.utils.data.DataLoader(
    torch.randn(12, 8), batch_size=4, num_workers=1, multiprocessing_context="fork"
)
for backend in ("eager", "aot_eager"):
    torch._dynamo.reset()
    train(Net(), backend, loader)
cell = torch.compile(nn.Linear(8, 8), backend="aot_eager")
cell(cell(x)).sum().backward()
thrice(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval().requires_grad_(False), x[None])


# These may differ. Inductor's check of the graph closes their entries.
def rightly(function):
    return thrice(function, backend="inductor")


def coin(x):
    return x + 1 if os.urandom(1)[0] % 2 else x - 1


if "rightly" in sys.argv:
    rightly(lambda x: x * torch.tensor(time.perf_counter_ns() % 1000))
    rightly(lambda x: x + 1 if torch.compiler.is_compiling() else x - 1)
    rightly(lambda x: x + torch.from_numpy(np.random.rand(4, 8)))
    rightly(half_filled)
    rightly(coin)
    torch.set_num_threads(2)
    rightly(lambda x: x * torch.get_num_threads())

    @torch.compiler.allow_in_graph
    def traced(x):
        calls["traced"] += 1
        return x + 1

    rightly(lambda x: traced(x) * 2)

    @torch.compiler.assume_constant_result
    def constant():
        calls["constant"] += 1
        return 2

    thrice(lambda x: x * constant())
    checkpoint = functools.partial(torch.utils.checkpoint.checkpoint, use_reentrant=True)
    thrice(lambda x: checkpoint(torch.sin, x), x.clone().requires_grad_()).sum().backward()
    weight = nn.Parameter(torch.randn(8))
    weight.grad = torch.randn(8)
    adam = torch.optim.Adam([weight])
    rightly(lambda _: adam.step())
else:
    print(calls, random.random(), np.random.rand(), torch.rand(1))
    with open("log") as log:
        print(log.read())
