# Rewritten from pytorch/pytorch#183083.
import torch


def wrap(angle):
    size = angle.abs()
    turn = torch.remainder(size, 6.283)  # culprit
    return turn * 2


angle = torch.linspace(-900, 900, 25).half()
want, got = wrap(angle), torch.compile(wrap)(angle)
print("max diff", (want - got).abs().max().item())
