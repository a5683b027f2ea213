# Rewritten from pytorch/pytorch#187284.
import torch
from torch.autograd import forward_ad


def potential(x):
    wave = torch.sin(x)  # culprit
    return wave * x  # culprit


def tangent(f):
    torch.manual_seed(0)
    with forward_ad.dual_level():
        out = f(forward_ad.make_dual(torch.randn(7), torch.ones(7)))  # culprit
        return forward_ad.unpack_dual(out).tangent


want, got = tangent(potential), tangent(torch.compile(potential))
print("max diff", float("inf") if got is None else (want - got).abs().max().item())
