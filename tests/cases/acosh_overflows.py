# Rewritten from pytorch/pytorch#183768.
import torch


def distance(x):
    big = x.abs() * 1e10 + 1
    dist = torch.acosh(big)  # culprit
    return dist * 0.5


x = torch.logspace(0, 14, 24)
print("max diff", (distance(x) - torch.compile(distance)(x)).abs().max().item())
