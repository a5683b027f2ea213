# Rewritten from pytorch/pytorch#186799.
import torch


def narrowest(rise, run):
    bearing = torch.atan2(rise, run)  # culprit
    smallest = bearing.amin(-1)  # culprit
    return smallest + 1


def grad(f):
    torch.manual_seed(1)
    rise, run = torch.randn(4, 3, requires_grad=True), torch.randn(4, 3)
    f(rise, run).sum().backward()
    return rise.grad


gap = (grad(narrowest) - grad(torch.compile(narrowest))).abs()
print("max diff", gap.nan_to_num(float("inf")).max().item())
