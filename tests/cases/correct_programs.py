"""Programs that compile correctly. Usage: python correct_programs.py NAME"""

import sys

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves

rand = torch.randn


def outputs(function, arguments, backward):
    arguments = [a.clone().requires_grad_(backward and a.is_floating_point()) for a in arguments]
    with torch.set_grad_enabled(backward):
        results = tree_leaves(function(*arguments))
    if backward:
        results += torch.autograd.grad(results[0].square().sum(), arguments[0])
    return [t.detach().double() for t in (*results, *arguments)]


def check(function, *calls, backward=False, **options):
    compiled = torch.compile(function, **options)
    gaps = [
        (want - got).abs().max().item()
        for call in calls
        for want, got in zip(
            outputs(function, call, backward), outputs(compiled, call, backward), strict=False
        )
    ]
    print("max diff", max(gaps))


def transformer():
    layer = nn.TransformerEncoderLayer(48, 4, 96, dropout=0.0, activation=F.gelu).eval()
    check(layer, [rand(19, 2, 48)])


def conv_training():
    net = nn.Sequential(nn.Conv2d(3, 10, 3), nn.BatchNorm2d(10), nn.ReLU(), nn.MaxPool2d(2))
    check(net, [rand(2, 3, 11, 11)], backward=True)


def masked_padding():
    check(lambda x: F.pad(x.sin() * 2, (2, 3, 1, 1), value=0.5).exp() + 1, [rand(3, 9, 37)])


def gather_rows():
    call = [rand(50, 37), torch.randint(50, (4, 9))]
    check(lambda table, rows: F.embedding(rows, table * 2 + 1).tanh(), call)


def transposed_tiles():
    check(
        lambda a, b: ((a.sin() * 2).t() + b.cos()).exp().contiguous(), [rand(67, 45), rand(45, 67)]
    )


def cancelling_sum():
    check(lambda x: torch.cat([x, -x]).mul(1000).sum(), [rand(100_003)])


def two_shapes():
    calls = [rand(3, 5, 21), rand(21)], [rand(4, 9, 50), rand(50)]
    check(lambda x, b: (x.sin() + b).softmax(-1).flatten(0, 1).cos(), *calls, dynamic=True)


def in_place():
    def update(x, y):
        before = x * 2 + 1
        x.mul_(3).add_(y.sin())
        y[:, 2:9] += before[:, :7].cos()
        return before.relu_() + x * y

    check(update, [rand(9, 37), rand(9, 37)])


def bfloat16_steps():
    call = [rand(64, 77).bfloat16(), rand(64, 77).bfloat16()]
    check(lambda x, y: (x * y * 8).floor() + (x * y + 1 > 1.5), call)


def tied_sort():
    check(lambda x: (x * 2).round().sort(-1).values.cumsum(-1), [rand(9, 45)])


def data_dependent_branch():
    def branch(x):
        return torch.cond(x.sum() > 0, lambda y: y.sin() + 1, lambda y: y.cos() - 1, (x * 2,)) * 2

    check(branch, [rand(9, 37)])


def cpp_wrapper():
    check(lambda x: (x.sin() * 2 + 1).softmax(-1), [rand(9, 37)], options={"cpp_wrapper": True})


torch.manual_seed(0)
globals()[sys.argv[1]]()
