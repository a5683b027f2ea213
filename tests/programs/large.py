"""Calls whose tensors are large enough to be shared, or tried in slabs. The argument names one."""

import os
import sys
import threading
import time

import torch
import torch._inductor.config
from torch import nn
from torch._inductor import lowering
from torch._inductor.virtualized import ops

WIDTH = 3072
DEVICE = os.environ.get("DEVICE", "cpu")


def clipped():
    """Negation is wrong only where its result is over 100, which is in the last three rows."""

    def faulty_negation(x):
        return lowering.make_pointwise(lambda v: ops.minimum(-v, ops.constant(100, x.dtype)))(x)

    lowering.lowerings[torch.ops.aten.neg.default] = faulty_negation
    torch._inductor.config.fx_graph_cache = False

    @torch.compile
    def chain(x):
        scaled = x * x.softmax(-1).mean(-1, keepdim=True) * 1000
        minus = scaled.neg()  # culprit
        return minus * 2

    x = torch.randn(4200, 1000)
    x[-3:] -= 200
    chain(x.to(DEVICE))


def layers():
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH)).to(DEVICE)


def show(model):
    print(*(f"{t.double().sum():.17g}" for p in model.parameters() for t in (p.data, p.grad)))


def training():
    model = layers()
    compiled, optimizer = torch.compile(model), torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(2):
        optimizer.zero_grad()
        compiled(torch.randn(8, WIDTH, device=DEVICE)).square().mean().backward()
        optimizer.step()
    show(model)


def decaying():
    """Dynamo does not count this write."""
    model = layers()

    @torch.compile
    def step(x):
        model[0].weight.data.mul_(0.5)
        return model(x)

    step(torch.randn(8, WIDTH, device=DEVICE)).square().mean().backward()
    show(model)


def changed_meanwhile():
    model = layers()
    compiled = torch.compile(model)
    for _ in range(2):
        loss = compiled(torch.randn(8, WIDTH, device=DEVICE)).square().mean()
        model[0].weight.data.add_(0.01)
        loss.backward()
    show(model)


def saved_and_changed():
    """The weight is small, and so has a copy, which the backward's reference would use."""
    weight, x = torch.randn(16, 16, requires_grad=True), torch.randn(4, 16, requires_grad=True)
    loss = torch.compile(lambda x, w: (x @ w).tanh().sum())(x, weight)
    weight.data.mul_(1.5)
    loss.backward()


def raced():
    table, done = torch.zeros(16, 16), threading.Event()

    def count():
        while not done.wait(0.001):
            table[:, -1] += 1

    threading.Thread(target=count, daemon=True).start()
    torch.compile(lambda table: table[:, :8].cos())(table)
    done.set()


def slowly():
    """Each launch of the examining pass takes a while."""
    values = sys.modules["_diverge.examine.kernel_values"].KernelValues
    real = values.show
    values.show = lambda *args: (time.sleep(8), real(*args))[1]
    torch.compile(lambda x: (x.sin() @ x).cos())(torch.ones(4, 4))


torch.manual_seed(0)
if sys.argv[1] == "slowly":
    torch.compile(torch.abs)(torch.ones(2))
globals()[sys.argv[1]]()
