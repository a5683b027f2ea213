# Rewritten from pytorch/pytorch#197085.
import random

import torch


def mix_columns(x):
    act = x.tanh()
    order = list(range(7))
    random.shuffle(order)  # culprit
    return act[:, order] * 2


def three_draws(f):
    random.seed(11)
    return torch.stack([f(x) for _ in range(3)])


torch.manual_seed(0)
x = torch.randn(3, 7)
want, got = three_draws(mix_columns), three_draws(torch.compile(mix_columns))
print("max diff", (want - got).abs().max().item())
