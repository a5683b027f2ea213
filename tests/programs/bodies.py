"""Graphs inside graphs. A marked line has a planted fault, and no other line has any.

The arguments are the device, and the cases to run.
"""

import sys

import planted  # noqa: F401
import torch
from torch._higher_order_ops import associative_scan, scan, while_loop
from torch._higher_order_ops import map as map_rows
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.utils.checkpoint import checkpoint

device, *chosen = sys.argv[1:]
torch.manual_seed(0)


def run(function, *, grad=False, calls=1, dtype=torch.float32):
    compiled = torch.compile(function, fullgraph=True)
    for call in range(calls):
        x = (torch.rand(4, 16, device=device) + 0.5).to(dtype) * (-1) ** call
        x.requires_grad_(grad)
        w = (torch.randn(16, 16, device=device) / 4).to(dtype).requires_grad_(grad)
        result = compiled(x, w)
        if grad:
            result.square().sum().backward()
        print(function.__name__, result.sum().item(), w.grad.sum().item() if grad else "")


def checkpointed():
    def block(x, w):
        hidden = (x @ w).tanh()
        return hidden.atan() * x  # in a checkpoint

    def again(x, w):
        hidden = (x @ w).tanh() / 2
        angle = hidden.asin()  # computed again
        return angle.exp() * x

    def gradient(x, w):
        return (x @ w).sinh() * x  # gradient in a checkpoint

    def model(x, w):
        for body in (block, again, gradient):
            x = checkpoint(body, x, w, use_reentrant=False).cos()
        return x

    run(model, grad=True)


def dropping():
    def block(x, w):
        hidden = torch.nn.functional.dropout(torch.nn.functional.gelu(x @ w), 0.3)
        return x + torch.nn.functional.layer_norm(hidden, (16,))

    def model(x, w, reentrant=False):
        inner = checkpoint(block, x, w, use_reentrant=False)
        return checkpoint(block, inner, w, use_reentrant=reentrant)

    # Only the first one's backward can be compared with Python.
    run(model, grad=True, calls=2, dtype=torch.bfloat16)
    run(lambda x, w: model(x, w, reentrant=True), grad=True, calls=2, dtype=torch.bfloat16)


class Surrogate(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.atan() * 3  # own forward

    @staticmethod
    def backward(context, gradient):
        (x,) = context.saved_tensors
        slope = x.abs().atan()  # own backward
        return gradient * slope.clamp(max=4)


class Counting(torch.autograd.Function):
    @staticmethod
    def forward(context, x, total, wrongly):
        context.total, context.wrongly = total, wrongly
        return x * 2

    @staticmethod
    def backward(context, gradient):
        context.total.add_(gradient.abs())
        if context.wrongly:
            context.total.add_(gradient.atan())  # written by a backward
        return gradient * 2, None, None


def own_function():
    total = torch.zeros(4, 16, device=device)
    run(lambda x, w: Surrogate.apply(x @ w).sin(), grad=True)
    run(lambda x, w: Counting.apply(x @ w, total, True).sin(), grad=True)
    counted = torch.compile(lambda x: Counting.apply(x, total, False).sin().sum())
    for loss in [counted(torch.rand(4, 16, device=device, requires_grad=True)) for _ in range(2)]:
        loss.backward()


def branches():
    def taken(x, w):
        return (x @ w).sinh() + x  # gradient in a branch

    def later(x, w):
        return (x @ w).atan() - x  # in a later call's branch

    run(lambda x, w: torch.cond(x.sum() > 0, taken, later, (x, w)) * 2, grad=True, calls=2)


def loop():
    def body(count, x, w):
        hidden = (x @ w).atan()  # in a loop
        return count + 1, hidden.cos() + x, w.clone()

    def model(x, w):
        start = torch.zeros((), dtype=torch.int64, device=device)
        return while_loop(lambda count, _x, _w: count < 3, body, (start, x, w))[1] * 2

    run(model)


def shortened_loop():
    def body(x):
        return (x + x.abs().atan() / 4,)  # changes the number of trips

    run(lambda x, _w: while_loop(lambda x: x.sum() < 150, body, (x,))[0].log())


def scanned():
    def model(x, w):
        def step(carry, row):
            mixed = (carry @ w).sinh() / 4 + row / 2  # gradient in a scan
            return mixed.tanh() * 1.5, mixed.sin()

        return scan(step, x[0].clone(), x)[1] * 2

    def mapped(x, w):
        return map_rows(lambda row: (row @ w).atan() + row, x).exp()  # in a map

    def combine(earlier, later):
        return earlier + later.atan()  # in an associative scan

    run(model, grad=True)
    run(mapped)
    run(lambda x, w: associative_scan(combine, x @ w, 0, combine_mode="generic"), grad=True)


def regions():
    @torch.compiler.nested_compile_region
    def layer(x, w):
        hidden = (x @ w).sinh()  # gradient in a region
        return x + hidden.atan().tanh()  # in a region

    run(lambda x, w: layer(layer(layer(x * 2, w), w), w) * 2, grad=True)


def all_right():
    def step(x, w):
        return torch.cond(x.sum() > 0, lambda: (x @ w).tanh() - 1, lambda: (x @ w).sigmoid() + 1)

    def nested(x, w):
        start = torch.zeros((), dtype=torch.int64, device=device)
        return while_loop(lambda i, _x: i < 4, lambda i, x: (i + 1, step(x, w)), (start, x))[1]

    def recurrent(x, w):
        def cell(carry, row):
            mixed = carry @ w + row / 2
            return mixed.tanh() * 1.5, mixed.softmax(0) * 2

        return scan(cell, x[0].clone(), x, reverse=True)[1]

    run(nested, grad=True, calls=2)
    run(recurrent, grad=True, dtype=torch.bfloat16)


def tipping():
    """The kernel keeps what bfloat16 rounds away, and so takes the other branch."""

    def model(x):
        rest = ((x + 1000) - 1000).abs().sum()
        return torch.cond(rest > 1, torch.sin, torch.cos, (x,))

    run(lambda x, _w: model(x), dtype=torch.bfloat16)


def converging():
    """Rounding decides when it ends."""

    def model(x):
        def step(root, _change):
            better = (root + x.erf() / root) / 2 * 0.1 + root * 0.9
            return better, (better - root).abs().sum()

        return while_loop(lambda _root, change: change > 2e-5, step, (x.clone(), x.sum()))[0]

    run(lambda x, _w: model(x))


def attention():
    def wrong(score, _batch, head, query, key):
        bent = score.atan()  # in a score_mod
        return bent + (key - query) * slopes[head]

    def right(score, _batch, _head, query, key):
        return (score / 5).tanh() * 5 - (key - query).abs() / 50

    slopes = torch.tensor([0.01, 0.02], device=device)
    mask = create_block_mask(lambda _b, _h, q, k: q >= k, None, None, 150, 150, device=device)
    x = torch.randn(2, 2, 150, 16, device=device)
    for score_mod in (wrong, right):
        torch.compile(flex_attention)(x, x.sin(), x.cos(), score_mod=score_mod, block_mask=mask)


for name in chosen:
    globals()[name]()
